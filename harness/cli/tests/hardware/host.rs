//! A folder to work in, on a host whose driver is the stand-in.

use crate::common::*;
use nvconform_campaign::{hardware::Recording, results::Results};
use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

pub const REDUCE: &str = "tma.reduce:op=min,mode=tile,rank=2,hint=no";
pub const LOAD: &str = "tma.load:mode=tile,rank=2,hint=no,to=cluster,group=none,override=none,predicate=none";
pub const BULK: &str = "tma.bulk:way=to-global,op=min,type=u32,hint=no,mask=no";

/// The folder that holds the stand-in as `libcuda.so.1`. Beside it, `libcuda.so` is a stub with no functions.
fn driver() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
        fs::create_dir_all(&folder).unwrap();
        let build = |source: &Path, name: &str| {
            let (headers, draft) =
                (home().install("cuda-headers").unwrap(), folder.join(std::process::id().to_string()));
            let flags =
                "-std=c++17 -shared -fPIC -Wall -Wextra -Wpedantic -Werror -x c++ -isystem".split(' ').map(Path::new);
            duct::cmd("c++", flags.chain([&headers, source, Path::new("-o"), &draft])).run().unwrap();
            fs::rename(draft, folder.join(name)).unwrap();
        };
        build(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hardware/libcuda.cpp"), "libcuda.so.1");
        build(Path::new("/dev/null"), "libcuda.so");
        folder
    });
    &FOLDER
}

/// The kernels of these queries on their plainest way.
pub fn plain(queries: &[&str]) -> String {
    queries.iter().map(|query| format!("{query},route=mlir,opt=O2,{PLAIN} ")).collect()
}

pub struct Host {
    pub desk: Desk,
}

impl Host {
    /// Its `./ptxas` puts the PTX where the machine code would be, so that the stand-in can run it. At the default
    /// level that passes through `sed` first, which plants a fault in a "cubin".
    pub fn new(sed: &str) -> Host {
        let desk = Desk::new();
        let body = format!(
            "real \"$@\" || exit\n[ -e output.cubin ] || exit 0\ncase \"$*\" in *-O0*) edit= ;; *) edit='{sed}' ;; esac\n\
             {{ printf '\\177ELF'; sed -E \"$edit\" input.ptx; printf '\\0'; }} > output.cubin"
        );
        desk.script("ptxas", &tools("ptxas").join("ptxas"), &body);
        Host { desk }
    }

    /// With `test.bundle` made of these queries.
    pub fn with_bundle(sed: &str, queries: &[&str]) -> Host {
        let host = Host::new(sed);
        host.desk.run(&format!("bundle {} --ptxas ./ptxas -o test.bundle", plain(queries))).exits(0);
        host
    }

    pub fn on_device(&self, command: duct::Expression, quirks: &str) -> duct::Expression {
        self.desk.write("log", "");
        (command.env("LD_LIBRARY_PATH", driver()).env("STAND_IN_DEVICE", std::env::current_exe().unwrap()))
            .env("STAND_IN_QUIRKS", quirks)
            .env("STAND_IN_LOG", self.desk.path("log"))
    }

    pub fn command(&self, quirks: &str, options: &str) -> duct::Expression {
        self.on_device(self.desk.command(&format!("execute test.bundle --data-sets 64 --out out {options}")), quirks)
    }

    pub fn execute(&self, quirks: &str, options: &str) -> Ran {
        capture(self.command(quirks, options))
    }

    pub fn results(&self) -> Results {
        self.desk.results("out")
    }

    /// The contexts that the last command spoilt.
    pub fn faults(&self) -> usize {
        self.desk.read("log").matches("context").count() - 1
    }

    /// The kernels with this verdict. The encoder's maps are no kernels.
    pub fn kernels(&self, standing: nvconform_campaign::Standing) -> u64 {
        let forms = self.results().forms.into_iter().filter(|form| form.toolchain != "(driver)");
        forms.flat_map(|form| form.counts).filter(|count| count.1 == standing).map(|count| count.3).sum()
    }

    pub fn recordings(&self) -> Vec<(PathBuf, Recording)> {
        let files = fs::read_dir(self.desk.path("out")).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "recording"));
        files.map(|file| (file.clone(), Recording::parse(&fs::read(file).unwrap()).unwrap())).collect()
    }
}
