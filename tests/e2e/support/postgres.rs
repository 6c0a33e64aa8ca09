//! A real PostgreSQL server of a test's own. `POSTGRES_BIN` names the folder of its programs.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{signal, until, write};

pub const PASSWORD: &str = "correct-horse-7731";
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub folder: TempDir,
    pub port: u16,
    server: Option<Child>,
    pooler: Option<Child>,
}

/// The server refuses to run as root.
pub fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).env("LC_ALL", "C").stdin(Stdio::null());
    command
}

fn program(name: &str) -> PathBuf {
    Path::new(&env::var_os("POSTGRES_BIN").expect("POSTGRES_BIN names PostgreSQL's bin folder"))
        .join(name)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Postgres {
    /// Made, but not started.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        write(&folder.path().join("password"), PASSWORD);
        let options = [
            "-D",
            "data",
            "-U",
            "team",
            "--pwfile=password",
            "--auth-host=scram-sha-256",
            "--auth-local=trust",
            "-E",
            "UTF8",
            "--no-sync",
        ];
        let done = unprivileged(program("initdb"), folder.path()).args(options).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        Self { folder, port: free_port(), server: None, pooler: None }
    }

    pub fn running() -> Self {
        let mut postgres = Self::new();
        postgres.start(&[]);
        postgres
    }

    pub fn start(&mut self, settings: &[&str]) {
        let mut server = unprivileged(program("postgres"), self.folder.path());
        server
            .args(["-D", "data", "-p", &self.port.to_string(), "-h", "127.0.0.1", "-F", "-k"])
            .arg(self.folder.path())
            .args(settings);
        self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
        until("PostgreSQL came up", || self.psql("SELECT 1").output().unwrap().status.success());
    }

    /// With no shutdown: every connection breaks, and the next start recovers from the log.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            signal(server.id().cast_signed(), Signal::QUIT);
            server.wait().unwrap();
        }
    }

    /// Starts PgBouncer before it, with one connection for all transactions, and gives its URL.
    pub fn pooled(&mut self) -> String {
        let (folder, port) = (self.folder.path(), free_port());
        write(&folder.join("users.txt"), format!("\"team\" \"{PASSWORD}\""));
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\n\
             pool_mode = transaction\ndefault_pool_size = 1\n",
            self.port
        );
        write(&folder.join("pool.ini"), settings);
        let program = env::var_os("PGBOUNCER").expect("PGBOUNCER names its executable");
        self.pooler = Some(
            unprivileged(program, folder).arg("pool.ini").stderr(Stdio::null()).spawn().unwrap(),
        );
        until("PgBouncer came up", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        self.url().replace(&format!(":{}/", self.port), &format!(":{port}/"))
    }

    /// As [`Postgres::query`], by way of a URL.
    pub fn query_at(url: &str, sql: &str) -> String {
        let done = Command::new(program("psql")).args(["-XAt", "-c", sql, url]).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap().trim().to_owned()
    }

    pub fn url(&self) -> String {
        format!("postgresql://team:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn psql(&self, sql: &str) -> Command {
        let mut psql = Command::new(program("psql"));
        psql.args([
            "-XAt",
            "-U",
            "team",
            "-d",
            "postgres",
            "-p",
            &self.port.to_string(),
            "-c",
            sql,
            "-h",
        ])
        .arg(self.folder.path());
        psql
    }

    pub fn query(&self, sql: &str) -> String {
        let done = self.psql(sql).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(mut pooler) = self.pooler.take() {
            pooler.kill().and_then(|()| pooler.wait()).unwrap();
        }
        self.crash();
    }
}
