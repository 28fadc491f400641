//! Values on disk by the hash of what made them. Anything that cannot be read is a miss.

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::{fs, io::Write, path::PathBuf, time::SystemTime};

/// When the cache is larger, the entries that were used longest ago go, down to three quarters of this.
const MOST_BYTES: u64 = 1 << 30;

/// Writes check the size at random, about once in this many bytes: a walk over the whole cache is slow.
const CHECK_INTERVAL: u64 = MOST_BYTES / 32;

const BLOCK: u64 = 4096;

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder }
    }

    pub fn get<T: DeserializeOwned>(&self, key: blake3::Hash) -> Option<T> {
        let file = fs::File::open(self.folder.join(key.to_hex().as_str())).ok()?;
        _ = file.set_modified(SystemTime::now());
        postcard::from_bytes(&zstd::decode_all(file).ok()?).ok()
    }

    pub fn put(&self, key: blake3::Hash, value: &impl Serialize) -> Result<()> {
        let bytes = zstd::bulk::compress(&postcard::to_stdvec(value)?, 1)?;
        let write = || -> Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&bytes)?;
            file.persist(self.folder.join(key.to_hex().as_str()))?;
            let draw = u64::from_le_bytes(*key.as_bytes().first_chunk().expect("a hash has 32 bytes"));
            if draw % CHECK_INTERVAL < (bytes.len() as u64).next_multiple_of(BLOCK) {
                self.trim(MOST_BYTES)?;
            }
            Ok(())
        };
        write().with_context(|| {
            format!("cannot write to the cache in {}; --no-cache runs without it", self.folder.display())
        })
    }

    fn trim(&self, most: u64) -> std::io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().next_multiple_of(BLOCK), entry.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        let mut total: u64 = entries.iter().map(|&(_, size, _)| size).sum();
        if total > most {
            entries.sort_unstable();
            for (_, size, path) in entries {
                if total > most / 4 * 3 {
                    // Another run may have removed it first.
                    _ = fs::remove_file(path);
                    total -= size;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_keeps_what_was_used_last() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(folder.path().into()), |i: u8| blake3::hash(&[i]));
        for i in 0..8 {
            cache.put(key(i), &i).unwrap();
            let file = fs::File::open(folder.path().join(key(i).to_hex().as_str())).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(i.into())).unwrap();
        }
        assert_eq!(cache.get::<u8>(key(0)), Some(0));
        cache.trim(4 * BLOCK).unwrap();
        assert_eq!((0..8).filter_map(|i| cache.get::<u8>(key(i))).collect::<Vec<_>>(), [0, 6, 7]);
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(folder.path().into()), blake3::hash(b"key"));
        cache.put(key, &"value").unwrap();
        fs::write(folder.path().join(key.to_hex().as_str()), b"junk").unwrap();
        assert_eq!(cache.get::<String>(key), None);
    }
}
