//! The sidecar's life: take the lock, serve the socket, and leave when replaced or homeless.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use aelf_hook_client::wire::{self, Build, Hello, Tag};
use aelf_hook_client::{Home, platform};
use anyhow::{Context, Result};
use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::schedule::Schedule;
use crate::sidecar::Sidecar;
use crate::{hooks, logging, ops};

/// A client that checks whether a sidecar is alive holds the lock for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_secs(1);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_TIMEOUT: Duration = Duration::from_millis(10);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_CONNECTIONS: u32 = 200;
/// After a request this large, freed memory is worth handing back.
const LARGE_BYTES: usize = 1 << 20;

struct Server {
    sidecar: Arc<Sidecar>,
    build: Build,
    leaving: AtomicBool,
    connections: Arc<Semaphore>,
}

/// Runs the sidecar until it is stopped. Returns at once if another one holds this home.
pub fn run(home: Home) -> Result<()> {
    platform::become_daemon();
    platform::create_private_dir(&home.dir)?;
    let Some(lock) = take_lock(&home.life_lock())? else { return Ok(()) };
    logging::start(home.log());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Err(cause) = runtime.block_on(serve(&home, &lock)) {
        tracing::error!("cannot start: {cause:#}");
        // Renamed into place, so that a waiting client never reads half of it.
        let draft = home.start_failure().with_extension("new");
        fs::write(&draft, format!("{cause:#}"))
            .and_then(|()| fs::rename(draft, home.start_failure()))?;
        return Err(cause);
    }
    platform::exit_now()
}

fn take_lock(path: &Path) -> Result<Option<File>> {
    let (lock, started) = (platform::open_private(path)?, Instant::now());
    while lock.try_lock().is_err() {
        if started.elapsed() > LOCK_TIMEOUT {
            return Ok(None);
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(Some(lock))
}

async fn serve(home: &Home, lock: &File) -> Result<()> {
    let (build, socket) = (Build::of_this_installation(), home.socket()?);
    let sidecar = Sidecar::start(home.clone())?;
    let listener =
        listen(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    let server = Arc::new(Server {
        sidecar: sidecar.clone(),
        build,
        leaving: AtomicBool::new(false),
        connections,
    });
    tokio::spawn(server.clone().accept(listener));
    tracing::info!("aelf {} started, pid {}", env!("CARGO_PKG_VERSION"), std::process::id());

    let own_lock = platform::identity(&lock.metadata()?);
    let has_home =
        || home.life_lock().metadata().is_ok_and(|file| platform::identity(&file) == own_lock);
    let (mut terminate, mut tick) = (signal(SignalKind::terminate())?, interval(TICK));
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut schedule = Schedule::new();
    let reason = loop {
        tokio::select! {
            () = sidecar.leave.notified() => break "it was asked to, a newer aelf came, or the store needs mending",
            _ = terminate.recv() => break "it was terminated",
            _ = tick.tick() => {
                if !has_home() || !socket.exists() {
                    break "its home or socket is gone";
                }
                schedule.tick(&sidecar);
            }
        }
    };
    server.leaving.store(true, Ordering::Release);
    // A home that was deleted and made again belongs to another sidecar, and so does its socket.
    if has_home() {
        tracing::info!("leaving, because {reason}");
        let _ = fs::remove_file(&socket);
        // Those who have connected already are accepted, and told to ask the next sidecar.
        sleep(ACCEPT_TIMEOUT).await;
        let _ = timeout(DRAIN_TIMEOUT, server.connections.acquire_many(MAX_CONNECTIONS)).await;
        sidecar.capture.flush(DRAIN_TIMEOUT);
    }
    Ok(())
}

fn listen(socket: &Path) -> io::Result<Listener> {
    // The lock is held, so any socket here was left by a sidecar that was killed.
    let _ = fs::remove_file(socket);
    ListenerOptions::new()
        .name(socket.to_fs_name::<GenericFilePath>()?)
        .reclaim_name(false)
        .create_tokio()
}

impl Server {
    async fn accept(self: Arc<Self>, listener: Listener) {
        loop {
            let Ok(stream) = listener.accept().await else {
                // Out of file descriptors, most likely. They come back as requests end.
                sleep(Duration::from_millis(20)).await;
                continue;
            };
            let permit = self.connections.clone().try_acquire_owned();
            let server = self.clone();
            tokio::spawn(async move {
                // A client that hangs up or sends junk harms only itself.
                let _ = server.converse(&stream, permit.is_ok()).await;
                drop(permit);
            });
        }
    }

    async fn converse(&self, stream: &Stream, has_room: bool) -> Result<()> {
        let mut incoming = BufReader::new(stream);
        let (_, hello) = read_frame(&mut incoming).await?;
        let (hello, (tag, body)) = (Hello::decode(&hello), read_frame(&mut incoming).await?);
        if hello.build > self.build {
            self.leaving.store(true, Ordering::Release);
            self.sidecar.leave.notify_one();
        }
        if self.leaving.load(Ordering::Acquire) || !has_room {
            return write_frame(stream, Tag::Leaving, b"").await;
        }
        match tag {
            Tag::Hook => self.answer_hook(stream, incoming, hello, body).await,
            _ => self.run_operation(stream, hello, body).await,
        }
    }

    async fn answer_hook(
        &self,
        stream: &Stream,
        mut incoming: impl AsyncRead + Unpin,
        hello: Hello,
        body: Vec<u8>,
    ) -> Result<()> {
        let sidecar = self.sidecar.clone();
        let answered = spawn_blocking(move || hooks::answer(&sidecar, &hello, &body)).await?;
        let answer = answered
            .inspect_err(|cause| self.sidecar.report("answering a hook", cause))
            .ok()
            .flatten();
        write_frame(
            stream,
            Tag::Done,
            answer.as_ref().map_or(b"", |answer| answer.output.as_bytes()),
        )
        .await?;
        if let Some(answer) = answer
            && read_frame(&mut incoming).await?.0 == Tag::Printed
        {
            (answer.on_printed)(&self.sidecar);
        }
        Ok(())
    }

    async fn run_operation(&self, stream: &Stream, hello: Hello, body: Vec<u8>) -> Result<()> {
        let (sidecar, request_bytes) = (self.sidecar.clone(), body.len());
        let (progress, mut lines) = mpsc::channel::<String>(8);
        let report = move |line| !matches!(progress.try_send(line), Err(TrySendError::Closed(_)));
        let mut running = spawn_blocking(move || {
            let invocation = serde_json::from_slice(&body)
                .context("the running sidecar is newer than this aelf; use the newer one");
            drop(body);
            ops::execute(&sidecar, aelf_agents::actor_of(&hello), &hello, invocation, &report)
        });
        let (tag, output) = loop {
            tokio::select! {
                biased;
                done = &mut running => break done.unwrap_or_else(|_| (Tag::Failed, "this is a bug in aelf; sidecar.log has the details".into())),
                Some(line) = lines.recv() => write_frame(stream, Tag::Progress, line.as_bytes()).await?,
                () = sleep(HEARTBEAT) => write_frame(stream, Tag::Progress, b"").await?,
            }
        };
        let is_large = request_bytes + output.len() > LARGE_BYTES;
        let written = write_frame(stream, tag, output.as_bytes()).await;
        drop(output);
        if is_large {
            spawn_blocking(platform::release_free_memory);
        }
        written
    }
}

async fn read_frame(from: &mut (impl AsyncRead + Unpin)) -> Result<(Tag, Vec<u8>)> {
    let read = async {
        let mut header = [0; wire::HEADER_BYTES];
        from.read_exact(&mut header).await?;
        let (tag, length) = wire::parse_header(&header)?;
        let mut body = vec![0; length];
        from.read_exact(&mut body).await?;
        Ok((tag, body))
    };
    timeout(CLIENT_TIMEOUT, read).await?
}

async fn write_frame(mut to: &Stream, tag: Tag, body: &[u8]) -> Result<()> {
    let header = wire::header(tag, body.len())?;
    // One write for a short answer, so that its reader wakes once.
    let (start, rest) = body.split_at(body.len().min(16_384));
    let written = async {
        to.write_all(&[&header, start].concat()).await?;
        to.write_all(rest).await
    };
    Ok(timeout(CLIENT_TIMEOUT, written).await??)
}
