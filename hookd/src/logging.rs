//! The sidecar's log: redacted, and rotated by size.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use aelf_hook_client::platform::open_private;
use aelf_memory::redact::redact;
use aelf_memory::text::{clip, one_line};

const MAX_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 1000;

pub fn start(path: PathBuf) {
    tracing_subscriber::fmt().with_target(false).with_writer(move || Log(path.clone())).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Takes one whole line with each write. Lines are rare, so the file is not kept open.
struct Log(PathBuf);

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            fs::rename(&self.0, self.0.with_extension("log.1"))?;
        }
        let clean = clip(&one_line(&redact(&String::from_utf8_lossy(line))), MAX_LINE_BYTES);
        open_private(&self.0)?.write_all(format!("{clean}\n").as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_is_bounded_and_holds_no_secret() -> io::Result<()> {
        let dir = tempfile::tempdir()?;
        let mut log = Log(dir.path().join("sidecar.log"));
        for _ in 0..4000 {
            log.write_all(format!("DB_PASSWORD=sesame {}\n", "x ".repeat(450)).as_bytes())?;
        }
        let files: Vec<String> = fs::read_dir(dir.path())?
            .map(|file| fs::read_to_string(file?.path()))
            .collect::<Result<_, _>>()?;
        assert_eq!(files.len(), 2);
        assert!(files.iter().all(|text| text.len() < 1_100_000 && !text.contains("sesame")));
        Ok(())
    }
}
