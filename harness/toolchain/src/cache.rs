//! Values on disk by the hash of what made them. Anything that cannot be read, or is damaged, is a miss.

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fs,
    io::{Read, Write},
    path::PathBuf,
    time::SystemTime,
};

/// When the cache is larger, the entries that were used longest ago go, down to three quarters of this.
const MOST_BYTES: u64 = 1 << 30;

/// Writes check the size at random, about once in this many bytes: a walk over the whole cache is slow.
const CHECK_INTERVAL: u64 = MOST_BYTES / 32;

const BLOCK: u64 = 4096;

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

/// It covers the key too, so that an entry under another's name is a miss.
fn checksum(key: blake3::Hash, packed: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(key.as_bytes(), packed).into()
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder }
    }

    pub fn get<T: DeserializeOwned>(&self, key: blake3::Hash) -> Option<T> {
        let (mut file, mut bytes) = (fs::File::open(self.folder.join(key.to_hex().as_str())).ok()?, Vec::new());
        _ = file.set_modified(SystemTime::now());
        file.read_to_end(&mut bytes).ok()?;
        let (_, packed) = bytes.split_first_chunk().filter(|(stored, packed)| checksum(key, packed) == **stored)?;
        postcard::from_bytes(&zstd::decode_all(packed).ok()?).ok()
    }

    pub fn put(&self, key: blake3::Hash, value: &impl Serialize) -> Result<()> {
        let packed = zstd::bulk::compress(&postcard::to_stdvec(value)?, 1)?;
        let bytes = [&checksum(key, &packed)[..], &packed].concat();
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
            // The folder may be one of the user's, so only what is named like an entry is ever removed.
            blake3::Hash::from_hex(entry.file_name().as_encoded_bytes()).ok()?;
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
        let notes = fs::File::create(folder.path().join("notes")).unwrap();
        notes.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.trim(4 * BLOCK).unwrap();
        assert!(folder.path().join("notes").exists());
        assert_eq!((0..8).filter_map(|i| cache.get::<u8>(key(i))).collect::<Vec<_>>(), [0, 6, 7]);
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::new(folder.path().into()), blake3::hash(b"key"));
        cache.put(key, &"value").unwrap();
        let path = folder.path().join(key.to_hex().as_str());
        let whole = fs::read(&path).unwrap();
        for bit in 0..8 * whole.len() {
            let mut damaged = whole.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get::<String>(key), None, "bit {bit}");
        }
        let other = blake3::hash(b"other");
        fs::write(folder.path().join(other.to_hex().as_str()), &whole).unwrap();
        fs::write(&path, whole).unwrap();
        assert_eq!((cache.get::<String>(other), cache.get::<String>(key)), (None, Some("value".into())));
    }
}
