//! A scratch installation that stops its sidecar when it is dropped.

mod chat;
mod http;
mod mcp;
mod postgres;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use aelf_hook_client::Home;
use aelf_installer::download;
pub use chat::{Chat, executable_for};
pub use http::{body_of, http, read_request, send};
pub use mcp::Mcp;
pub use postgres::{PASSWORD, Postgres, unprivileged};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const EXECUTABLES: [&str; 4] = ["aelf", "aelf-hook", "aelf-hook-tool", "aelf-hook-stop"];

/// The model, downloaded once and kept beside the build.
pub static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aelf-cache");
    let home = Home { dir: PathBuf::new(), cache: cache.clone() };
    download::fetch_model_file(&download::MODEL, &home.model()).unwrap();
    download::fetch_model_file(&download::TOKENIZER, &home.tokenizer()).unwrap();
    download::fetch_runtime(&home.downloaded_runtime()).unwrap();
    cache
});

pub fn built() -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_aelf")).parent().unwrap().to_owned()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn texts(memories: &[Value]) -> Vec<&str> {
    memories.iter().map(|memory| memory["text"].as_str().unwrap()).collect()
}

pub fn id_of(memory: &Value) -> String {
    memory["id"].as_str().unwrap()[19..].to_lowercase()
}

/// Distinct notes about an unrelated subject.
pub fn filler(count: usize) -> Vec<String> {
    let things = [
        "lexer",
        "parser",
        "optimiser",
        "linker",
        "allocator",
        "scheduler",
        "debugger",
        "profiler",
        "assembler",
        "loader",
    ];
    let faults = [
        "leaks handles",
        "rejects long symbols",
        "reorders relocations",
        "miscounts lines",
        "spins on empty input",
        "drops warnings",
        "inlines too eagerly",
    ];
    let causes = [
        "macros nest",
        "unicode escapes appear",
        "generics recurse",
        "sections overlap",
        "registers spill",
        "closures capture",
    ];
    (0..count)
        .map(|n| {
            format!("Note {n}: the {} {} when {}.", things[n % 10], faults[n % 7], causes[n % 6])
        })
        .collect()
}

/// Someone who runs aelf: in a folder, with some variables.
#[derive(Clone)]
pub struct User {
    pub cwd: PathBuf,
    pub executables: PathBuf,
    variables: Vec<(String, String)>,
}

pub struct World {
    pub root: PathBuf,
    /// In the git repository `shop`.
    user: User,
    _folder: TempDir,
}

impl std::ops::Deref for World {
    type Target = User;

    fn deref(&self) -> &User {
        &self.user
    }
}

impl World {
    /// With a running sidecar whose model is loaded.
    pub fn new() -> Self {
        let world = Self::cold();
        world.ok(&["wait"]);
        world
    }

    pub fn cold() -> Self {
        Self::laid_out("state", &CACHE)
    }

    pub fn without_model() -> Self {
        Self::laid_out("state", Path::new("no-model"))
    }

    /// `state` and `cache` are inside the scratch folder, unless they are absolute.
    pub fn laid_out(state: &str, cache: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let path = |path: PathBuf| path.to_str().unwrap().to_owned();
        let variables = [
            ("HOME", path(root.clone())),
            ("CLAUDE_CONFIG_DIR", path(root.join(".claude"))),
            ("AELF_HOME", path(root.join(state))),
            ("AELF_CACHE", path(root.join(cache))),
            ("PATH", env::var("PATH").unwrap()),
            // A debug build on a busy machine is slow. Tests of the budget take this off.
            ("AELF_HOOK_BUDGET_MS", "20000".to_owned()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).to_vec();
        let user =
            User { cwd: root.clone(), executables: built(), variables }.in_repository("shop");
        Self { root, user, _folder: folder }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.at(&self.root).run(&["daemon", "stop"]);
    }
}

impl User {
    pub fn at(&self, cwd: &Path) -> Self {
        fs::create_dir_all(cwd).unwrap();
        Self { cwd: cwd.to_owned(), ..self.clone() }
    }

    pub fn in_repository(&self, path: &str) -> Self {
        let user = self.at(&self.path("HOME").join(path));
        user.git(&["init", "--quiet", "--initial-branch=main"]);
        user
    }

    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut user = self.clone();
        user.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        user
    }

    pub fn with_real_budget(&self) -> Self {
        self.with("AELF_HOOK_BUDGET_MS", "")
    }

    /// With no hub to download the model from.
    pub fn offline(&self) -> Self {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        self.with("HF_ENDPOINT", format!("http://{closed}"))
    }

    pub fn as_agent(&self) -> Self {
        self.with("CLAUDECODE", "1").with("CLAUDE_CODE_CHILD_SESSION", "1")
    }

    /// With a copy of the executables of its own.
    pub fn installed_in(&self, folder: &str) -> Self {
        let executables = self.path("HOME").join(folder);
        fs::create_dir_all(&executables).unwrap();
        // By another process: a file that this one had open for writing could not be run
        // while any other test is between fork and exec.
        let copied = Command::new("cp")
            .args(EXECUTABLES.map(|name| built().join(name)))
            .arg(&executables)
            .status();
        assert!(copied.unwrap().success());
        Self { executables, ..self.clone() }
    }

    pub fn path(&self, variable: &str) -> PathBuf {
        self.variables.iter().rfind(|(name, _)| name == variable).unwrap().1.clone().into()
    }

    pub fn home(&self) -> Home {
        Home { dir: self.path("AELF_HOME"), cache: self.path("AELF_CACHE") }
    }

    pub fn settings_path(&self) -> PathBuf {
        self.path("CLAUDE_CONFIG_DIR").join("settings.json")
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.clone()).current_dir(&self.cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
        let done = self.command("git").args(identity).args(args).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap().trim().to_owned()
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
    }

    pub fn spawn(&self, executable: &str, args: &[&str]) -> Child {
        self.command(self.executables.join(executable)).args(args).spawn().unwrap()
    }

    pub fn pipe(&self, executable: &str, args: &[&str], input: &[u8]) -> Output {
        let mut child = self.spawn(executable, args);
        // It may exit without reading it all.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    /// Runs a script of tests/python, which fails by its own assertions.
    pub fn python(&self, script: &str) {
        let python = env::var("AELF_TEST_PYTHON").expect("AELF_TEST_PYTHON names a Python");
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(script);
        let mut command = self.command(python);
        command.arg("-B").arg(script).env("AELF_EXECUTABLE", self.executables.join("aelf"));
        let done = command.output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.pipe("aelf", args, b"")
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let done = self.run(args);
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(done.status.success(), "aelf {args:?} failed: {err}{out}");
        out
    }

    /// All that a failing command prints.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let done = self.run(args);
        assert!(!done.status.success(), "aelf {args:?} succeeded");
        String::from_utf8([done.stderr, done.stdout].concat()).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    #[track_caller]
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.json(args)).unwrap()
    }

    /// Gives the short id.
    #[track_caller]
    pub fn add(&self, kind: &str, text: &str) -> String {
        id_of(&self.json(&["add", kind, text]))
    }

    pub fn import(&self, lines: impl IntoIterator<Item = Value>) {
        let lines: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
        let done = self.pipe("aelf", &["import", "--wait", "-"], lines.as_bytes());
        assert!(done.status.success(), "{done:?}");
    }

    pub fn import_texts(&self, texts: impl IntoIterator<Item = String>) {
        self.import(texts.into_iter().map(|text| json!({"text": text})));
    }

    /// This project's live memories, once all is learned.
    /// The live memories, apart from the exchanges and remarks that any conversation leaves.
    pub fn export(&self) -> Vec<Value> {
        let is_evidence =
            |memory: &Value| memory["kind"] == "remark" || memory["details"]["turn"].is_object();
        self.exported().into_iter().filter(|memory| !is_evidence(memory)).collect()
    }

    fn exported(&self) -> Vec<Value> {
        self.ok(&["wait"]);
        self.ok(&["export"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Value> {
        self.exported().into_iter().filter(|memory| memory["kind"] == kind).collect()
    }

    pub fn pid(&self) -> i32 {
        self.json(&["daemon", "status"])["pid"].as_i64().unwrap() as i32
    }

    pub fn kill_sidecar(&self) {
        signal(self.pid(), Signal::KILL);
        until("the sidecar died", || !aelf_hook_client::connect::is_alive(&self.home()));
    }

    pub fn health(&self) -> Value {
        serde_json::from_slice(&self.run(&["health", "--json"]).stdout).unwrap()
    }

    pub fn check(&self, name: &str) -> Value {
        self.health()["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == name)
            .unwrap()
            .clone()
    }

    /// The files under `AELF_HOME` that hold these bytes.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds = |path: &PathBuf| {
            fs::read(path)
                .is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
        };
        files_under(&self.home().dir).into_iter().filter(holds).collect()
    }

    pub fn chat(&self) -> Chat {
        Chat { user: self.clone(), id: unique("conversation") }
    }

    /// What a new conversation's first prompt gets.
    pub fn ask(&self, prompt: &str) -> String {
        self.chat().say(prompt)
    }

    /// Says something in a conversation of its own, and waits until it is learned.
    pub fn tell(&self, prompt: &str) {
        self.ask(prompt);
        self.ok(&["wait"]);
    }
}

/// Fails with the text, unless it holds each of `wanted` and none of `unwanted`.
#[track_caller]
pub fn assert_text(text: &str, wanted: &[&str], unwanted: &[&str]) {
    for part in wanted {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    for part in unwanted {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
