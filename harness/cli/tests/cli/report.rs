//! The report and its reproducers.

use crate::common::*;

const HOSTILE: &str = "<img src=x onerror=\"document.title='owned'\"></script>]]>``` $(touch owned)\u{1B}[2J";

#[test]
fn every_reproducer_sees_its_failure_with_the_bare_tools() {
    for release in ["llvm-24", "llvm-21"] {
        let desk = Desk::new();
        desk.run(&format!("replay {} --toolchain {release} --out out", corpus().display())).exits(0);
        desk.run("report out").exits(0);
        for finding in desk.results("out").findings {
            let folder = format!("out/report/findings/{}", finding.id);
            let with_tools = |own: std::path::PathBuf| {
                let script = duct::cmd!("sh", desk.path(&format!("{folder}/run.sh"))).env("TOOLS", own);
                capture(
                    script.env("PTXAS", tools("ptxas").join("ptxas")).env("LLVM_AS", tools("llvm-as").join("llvm-as")),
                )
            };
            let ran = with_tools(tools(release));
            assert_eq!(ran.status, 1, "{} on {release}:\n{}{}", finding.title, ran.stdout, ran.stderr);
            with_tools(desk.path("out")).exits(2).says("a tool is missing");
            let test = desk.read(&format!("{folder}/repro.{}", finding.evidence.layer.unwrap()));
            assert!(test.contains("RUN: ") && !test.contains("hal.executable"), "{test}");
            assert!(desk.read(&format!("{folder}/issue.md")).contains("## Expected"));
        }
    }
}

/// Results in which a tool's message and a toolchain's name try to be markup, with wrong bytes in a tensor.
fn hostile_report(desk: &Desk) {
    desk.wrap("tools", "llc", &on_output(r"/st.shared.v4/s/\{(%\w+), (%\w+)/{\2, \1/"));
    desk.run(&format!("run tma.reduce:op=add,op=max,rank=2,route=intrinsic,{PLAIN} tma.prefetch:what=bytes,{PLAIN} --toolchain tools --out out")).exits(1);
    let mut results = desk.results("out");
    results.findings[0].evidence.message = HOSTILE.into();
    results.findings[0].toolchain = format!("{HOSTILE}\ntouch owned");
    results.forms.iter_mut().for_each(|form| form.toolchain = HOSTILE.into());
    results.write(&desk.path("out")).unwrap();
    desk.run(&format!("run tma.reduce:op=add,rank=2,{PLAIN} --toolchain llvm-21 --out earlier")).exits(0);
    desk.run("report out --history earlier --out site").exits(0);
}

#[test]
fn text_stays_text_and_a_mended_tool_passes_the_script() {
    let desk = Desk::new();
    hostile_report(&desk);
    let folder = format!("site/findings/{}", desk.results("out").findings[0].id);
    let (index, page) = (desk.read("site/index.html"), desk.read(&format!("{folder}/index.html")));
    assert!(!index.contains("<img") && !page.contains("<img") && page.contains("&lt;img"));
    assert!(
        index.contains("<b>1</b> new") && index.contains("No GPU ran any case") && index.contains("class=\"trend\"")
    );
    assert!(page.contains("url(#wrong)"), "wrong bytes have a picture");
    assert!(
        !desk.read("site/summary.md").contains(" <img")
            && desk.read(&format!("{folder}/issue.md")).contains("````\n<img")
    );
    let junit = desk.read("site/junit.xml");
    assert!(junit.contains("<failure") && !junit.contains("<img") && !junit.contains('\u{1B}'));
    assert!(!desk.run("merge out --out merged").stdout.contains('\u{1B}'));

    let script = |tools: std::path::PathBuf| {
        let command = duct::cmd!("sh", format!("{folder}/run.sh")).dir(desk.path("")).env("TOOLS", tools);
        capture(command.env("PTXAS", crate::common::tools("ptxas").join("ptxas")))
    };
    script(desk.path("tools")).exits(1);
    script(tools("llvm-21")).exits(0);
    assert!(!desk.path("owned").exists());

    let mut results = desk.results("out");
    results.findings[0].id = "../../escape".into();
    desk.write("bad/results.json", serde_json::to_string(&results).unwrap());
    desk.run("report bad").exits(2).says("no plain name");
}

#[test]
#[ignore = "needs Chromium; `just test-browser` runs it"]
fn the_matrix_filters_and_opens_in_a_browser() {
    let desk = Desk::new();
    hostile_report(&desk);
    let browser = ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(|name| which::which(name).ok())
        .expect("Chromium is on the PATH");
    let page = |query: &str| {
        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom";
        // SAFETY: `geteuid` only returns a number.
        let as_root = (unsafe { libc::geteuid() } == 0).then_some("--no-sandbox");
        let own = [
            format!("--user-data-dir={}", desk.path("profile").display()),
            format!("file://{}?{query}", desk.path("site/index.html").display()),
        ];
        capture(duct::cmd(&browser, quiet.split(' ').chain(as_root).map(String::from).chain(own))).exits(0).stdout
    };
    let has_row = |dom: &str, family: &str| dom.contains(&format!("<th class=\"family\">{family}</th>"));
    let all = page("");
    assert!(
        has_row(&all, "tma.reduce")
            && has_row(&all, "tma.prefetch")
            && all.contains(">E</button>")
            && all.contains("✗</button>")
    );
    assert!(all.contains("<title>NVPTX conformance</title>") && all.contains("\">&lt;img src=x"));
    let findings = page("verdict=finding");
    assert!(has_row(&findings, "tma.reduce") && !has_row(&findings, "tma.prefetch"));
    let opened = page("query=tma:op%3Dmax,hint%3Dyes&open");
    assert!(
        opened.contains("<code>op=max,mode=tile,rank=2,hint=yes</code>")
            && opened.contains("finding at llc")
            && !opened.contains("<code>op=add")
    );
    assert!(page("query=nothing").contains("No case matches"));
}
