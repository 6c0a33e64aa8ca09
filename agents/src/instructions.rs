//! The files of instructions that an agent loads by itself.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const FILE_BYTES: u64 = 200_000;

/// Empty if there is no such file.
pub fn read(file: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn read_all(files: impl IntoIterator<Item = PathBuf>) -> String {
    files.into_iter().map(|file| read(&file) + "\n").collect()
}
