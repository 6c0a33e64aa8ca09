//! Where aelf keeps its files.

use std::path::{Path, PathBuf};
use std::{env, io};

use etcetera::BaseStrategy;

use crate::platform;

/// `sun_path` holds 108 bytes on Linux and 104 on macOS, terminator included.
const SOCKET_PATH_LIMIT: usize = 100;

/// One installation's state (`AELF_HOME`) and its shareable downloads (`AELF_CACHE`).
#[derive(Clone, Debug)]
pub struct Home {
    pub dir: PathBuf,
    pub cache: PathBuf,
}

impl Home {
    /// The folders named by the environment, else the platform's.
    pub fn from_env() -> io::Result<Self> {
        Self::from_env_or(None, None)
    }

    /// As [`Home::from_env`], with folders to prefer to the platform's.
    pub fn from_env_or(dir: Option<PathBuf>, cache: Option<PathBuf>) -> io::Result<Self> {
        let platform = || etcetera::choose_base_strategy().map_err(io::Error::other);
        let dir = match path_variable("AELF_HOME").or(dir) {
            Some(dir) => dir,
            None => platform()?.data_dir().join("aelf"),
        };
        let cache = match path_variable("AELF_CACHE").or(cache) {
            Some(cache) => cache,
            None => platform()?.cache_dir().join("aelf"),
        };
        Ok(Self { dir: std::path::absolute(dir)?, cache: std::path::absolute(cache)? })
    }

    /// The sidecar's socket. A home with a long path gets one in a private temporary folder.
    pub fn socket(&self) -> io::Result<PathBuf> {
        // Every spelling of the home has to arrive at the same socket.
        let dir = self.dir.canonicalize()?;
        let inside = dir.join("sidecar.sock");
        if inside.as_os_str().len() <= SOCKET_PATH_LIMIT {
            return Ok(inside);
        }
        Ok(platform::private_temp_dir()?.join(format!("{:016x}.sock", stable_hash(&dir))))
    }

    /// Locked by the sidecar for as long as it lives.
    pub fn life_lock(&self) -> PathBuf {
        self.dir.join("sidecar.lock")
    }

    /// Locked by the one client that is starting the sidecar.
    pub fn start_lock(&self) -> PathBuf {
        self.dir.join("start.lock")
    }

    /// Why the last attempt to start the sidecar failed.
    pub fn start_failure(&self) -> PathBuf {
        self.dir.join("start-failure.txt")
    }

    /// One byte for each hook that got no answer in time.
    pub fn misses(&self) -> PathBuf {
        self.dir.join("misses")
    }

    pub fn store(&self) -> PathBuf {
        self.dir.join("memory.db")
    }

    pub fn config(&self) -> PathBuf {
        self.dir.join("config.toml")
    }

    /// The clones of the skill repositories that the user has named.
    pub fn skills(&self) -> PathBuf {
        self.dir.join("skills")
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("sidecar.log")
    }

    pub fn model(&self) -> PathBuf {
        self.cache.join("all-MiniLM-L6-v2/model_quantized.onnx")
    }

    pub fn tokenizer(&self) -> PathBuf {
        self.cache.join("all-MiniLM-L6-v2/tokenizer.json")
    }

    /// The ONNX Runtime library: `ORT_DYLIB_PATH`, one beside the executable, or the download.
    pub fn runtime(&self) -> PathBuf {
        let shipped = || beside_this_executable(platform::RUNTIME_LIBRARY).ok();
        path_variable("ORT_DYLIB_PATH")
            .or_else(|| shipped().filter(|path| path.exists()))
            .unwrap_or_else(|| self.downloaded_runtime())
    }

    pub fn downloaded_runtime(&self) -> PathBuf {
        self.cache.join("onnxruntime-1.23.2").join(platform::RUNTIME_LIBRARY)
    }
}

/// The path in an environment variable; an empty value counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn beside_this_executable(name: &str) -> io::Result<PathBuf> {
    let this = env::current_exe()?;
    // Linux follows a link to the executable by itself, and macOS does not.
    Ok(this.canonicalize().unwrap_or(this).with_file_name(name))
}

/// FNV-1a. Clients of different builds must agree, which `DefaultHasher` does not promise.
fn stable_hash(path: &Path) -> u64 {
    path.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
