//! Everything that differs between operating systems. Linux and macOS for now.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub const RUNTIME_LIBRARY: &str =
    if cfg!(target_os = "macos") { "libonnxruntime.dylib" } else { "libonnxruntime.so" };

pub const BROWSER_OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// Creates the folder if need be, and closes it to other users.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mode = dir.metadata()?.mode();
    if mode & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(mode & 0o700))?;
    }
    Ok(())
}

/// Opens an owner-only file for appending or locking, and creates it if need be.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// A folder with a short path that only this user can enter. Not under `TMPDIR`, which
/// differs between a terminal and a hook.
pub fn private_temp_dir() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let dir = PathBuf::from(format!("/tmp/aelf-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    let found = dir.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        let problem = format!("{} is not private to this user; remove it", dir.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    Ok(dir)
}

/// Leaves the starter's session, and makes every file created from here on owner-only.
pub fn become_daemon() {
    // This fails only for a group leader: a sidecar run by hand, which should stay attached.
    let _ = rustix::process::setsid();
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
}

/// Lets prompts and the user's builds go before the calling thread.
pub fn lower_thread_priority() {
    // Elsewhere than on Linux, niceness belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10);
}

/// Hands freed memory back to the system after a large job; glibc would keep it.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// Ends the process without running exit handlers: ONNX Runtime's would pull its memory from
/// under a thread that is still embedding.
pub fn exit_now() -> ! {
    unsafe extern "C" {
        safe fn _exit(status: std::ffi::c_int) -> !;
    }
    _exit(0)
}

/// Tells a file or folder from another that later takes its path, and survives a rename.
/// Inode numbers are reused at once, hence the time of birth.
pub fn identity(file: &Metadata) -> String {
    let born = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{}:{}", file.ino(), born.unwrap_or_default().as_nanos())
}

/// A process's parent, and its command line.
pub fn process(pid: u32) -> Option<(u32, Vec<String>)> {
    if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        return Some((
            parent,
            String::from_utf8_lossy(&line).split('\0').map(String::from).collect(),
        ));
    }
    let listed = std::process::Command::new("/bin/ps")
        .args(["-o", "ppid=,args=", "-p", &pid.to_string()])
        .output()
        .ok()?;
    let line = String::from_utf8_lossy(&listed.stdout);
    let mut words = line.split_whitespace().map(String::from);
    Some((words.next()?.parse().ok()?, words.collect()))
}

pub fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}
