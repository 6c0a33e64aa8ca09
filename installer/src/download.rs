//! Fetches the model and ONNX Runtime. Nothing reaches its final path unless its checksum is right.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const RUNTIME_PACKAGE: &str = "onnxruntime==1.23.2";
/// Several times the largest file.
const MAX_BYTES: u64 = 200 << 20;

/// A file of the model's repository, with its SHA-256.
pub struct ModelFile(&'static str, &'static str);

pub const MODEL: ModelFile = ModelFile(
    "onnx/model_quantized.onnx",
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
);
pub const TOKENIZER: ModelFile =
    ModelFile("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0");

/// This machine's wheel platform, and the SHA-256 of the library inside that wheel.
fn runtime_wheel() -> Result<(&'static str, &'static str)> {
    Ok(match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => (
            "manylinux_2_28_x86_64",
            "718c3fb0785d5ea06061b92c32ce4ad35be1bd4c71ae6192efe06f1ab21f0f8a",
        ),
        ("linux", "aarch64") => (
            "manylinux_2_28_aarch64",
            "ab8c4363e06ac80b3d1279ea55ebea44e906c5b131ba783ff684a067540c0e94",
        ),
        ("macos", "aarch64") => (
            "macosx_13_0_arm64",
            "92500010659b052368797e30c1841956b0efd699a8061ef8b3b25f27449c86e7",
        ),
        ("macos", "x86_64") => (
            "macosx_13_0_x86_64",
            "41e7960eccef34f60ca21d091d37bc97d0e70a0b4ce902babf5f795a76e1af74",
        ),
        (os, arch) => bail!(
            "there is no ONNX Runtime download for {os} on {arch}; set ORT_DYLIB_PATH to a build of it"
        ),
    })
}

/// Downloads `file` to `path`, unless it is there already. `HF_ENDPOINT` names a mirror.
pub fn fetch_model_file(file: &ModelFile, path: &Path) -> Result<()> {
    let ModelFile(name, checksum) = file;
    if has_checksum(path, checksum) {
        return Ok(());
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    let url = format!("{}/{REPOSITORY}/resolve/main/{name}", hub.trim_end_matches('/'));
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_global(Some(Duration::from_secs(900)))
        .build()
        .new_agent();
    let downloaded = || {
        let body = agent.get(&url).call()?.into_body();
        let style = ProgressStyle::with_template("{msg} {bar:30} {bytes}/{total_bytes}")?;
        let bar = ProgressBar::new(body.content_length().unwrap_or(0))
            .with_style(style)
            .with_message(*name);
        let saved = save_checked(bar.wrap_read(body.into_reader()), checksum, path);
        bar.finish_and_clear();
        saved
    };
    downloaded().with_context(|| format!("cannot download {url}"))
}

/// Takes the library and its licence out of Microsoft's wheel. pip fetches that, so the user's
/// mirror and proxy apply.
pub fn fetch_runtime(path: &Path) -> Result<()> {
    let (platform, checksum) = runtime_wheel()?;
    if has_checksum(path, checksum) {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let spinner = ProgressBar::new_spinner().with_message(RUNTIME_PACKAGE);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let downloaded = pip_download(platform, folder.path());
    spinner.finish_and_clear();
    downloaded?;
    let wheel = fs::read_dir(folder.path())?.next().context("pip saved no file")??;
    let mut wheel = zip::ZipArchive::new(File::open(wheel.path())?)?;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    for name in ["LICENSE", "ThirdPartyNotices.txt"] {
        let mut text = wheel.by_name(&format!("onnxruntime/{name}"))?;
        io::copy(&mut text, &mut File::create(path.with_file_name(name))?)?;
    }
    for index in 0..wheel.len() {
        let file = wheel.by_index(index)?;
        if file.name_raw().starts_with(b"onnxruntime/capi/libonnxruntime.") {
            return save_checked(file, checksum, path).context("cannot unpack ONNX Runtime");
        }
    }
    bail!("the {RUNTIME_PACKAGE} wheel holds no library")
}

fn pip_download(platform: &str, folder: &Path) -> Result<()> {
    let mut problem = "pip is not installed".to_owned();
    for pip in [&["python3", "-m", "pip"][..], &["pip3"], &["pip"]] {
        let run = Command::new(pip[0])
            .args(&pip[1..])
            .args([
                "download",
                "--quiet",
                "--disable-pip-version-check",
                "--no-deps",
                "--only-binary",
                ":all:",
            ])
            .args([
                "--python-version",
                "3.12",
                "--platform",
                platform,
                RUNTIME_PACKAGE,
                "--dest",
                ".",
            ])
            .current_dir(folder)
            .output();
        let Ok(run) = run else { continue };
        if run.status.success() {
            return Ok(());
        }
        problem = String::from_utf8_lossy(&run.stderr)
            .trim()
            .lines()
            .last()
            .unwrap_or_default()
            .to_owned();
        if !problem.contains("No module named") {
            break;
        }
    }
    bail!(
        "cannot download ONNX Runtime with pip ({problem}); ORT_DYLIB_PATH can name a copy of it instead"
    )
}

fn has_checksum(path: &Path, checksum: &str) -> bool {
    fs::read(path).is_ok_and(|bytes| sha256(&bytes) == checksum)
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn save_checked(source: impl Read, checksum: &str, path: &Path) -> Result<()> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES).read_to_end(&mut bytes)?;
    ensure!(sha256(&bytes) == checksum, "its checksum is wrong, so it was discarded");
    let saved = || -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(&bytes)?;
        file.commit()
    };
    saved().with_context(|| format!("cannot write {}", path.display()))
}
