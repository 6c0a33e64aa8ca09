//! `aelf proxy`: memory for any program that calls OpenAI or Anthropic, in a process of its own.

mod formats;
mod history;
mod relay;

use std::io::{Read, Write};
use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use aelf_hook_client::Home;
use aelf_hook_client::platform::{create_private_dir, open_private};
use aelf_hookd::config::Config;
use aelf_hookd::ops::{Place, Request, Status};
use aelf_memory::Scope;
use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use relay::Relay;
use tokio::signal::unix::{SignalKind, signal};

use crate::client::{self, Client};

const OWN_NAMESPACE: &str = "proxy";

/// Give a program memory by standing between it and OpenAI or Anthropic
///
/// Each call gets what is relevant, and each exchange is stored, in the namespace `proxy` unless
/// --namespace or the URL names another. A call that names its end user gets `NAMESPACE/USER`. It prints the base URLs, or sets them for COMMAND.
#[derive(clap::Args)]
pub struct Proxy {
    /// The port, on loopback [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Seconds of silence after which a provider's reply is given up
    #[arg(long, default_value_t = 600, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Keep one memory for all calls, whichever end user they name
    #[arg(long)]
    one_user: bool,
    /// A program to run with the base URLs set; the proxy ends with it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<std::ffi::OsString>,
}

impl Proxy {
    pub fn serve(self, client: Client, place: Place, json: bool) -> Result<ExitCode> {
        let config = Config::read(&client.home.config())
            .with_context(|| format!("mend {}", client.home.config().display()))?;
        for upstream in [&config.openai_upstream, &config.anthropic_upstream] {
            let is_web =
                reqwest::Url::parse(upstream).is_ok_and(|url| url.scheme().starts_with("http"));
            ensure!(is_web, "each upstream in config.toml has to start with https:// or http://");
        }
        let name = place
            .namespace
            .as_deref()
            .or(client.hello.variable(aelf_hook_client::wire::NAMESPACE))
            .unwrap_or(OWN_NAMESPACE)
            .to_owned();
        let place = Place {
            global: place.global
                || Scope::namespace_named(&name)?.is_some() && place.project.is_none(),
            namespace: Some(name),
            ..place
        };
        let mut client = client.for_a_program();
        client.hello = client.hello.with(aelf_hook_client::wire::CONVERSATION, "");
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15));
        let http = http.read_timeout(Duration::from_secs(self.timeout)).build()?;
        let relay = Arc::new(Relay {
            token: token(&client.home)?,
            client,
            http,
            config,
            place,
            one_user: self.one_user,
            storing: Default::default(),
        });
        // So that the first call finds it up. If it cannot start, calls go through without memory.
        let _ = relay.client.invoke(client::here(Request::Status(Status {}), false));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let code = runtime.block_on(self.listen(relay, json));
        runtime.shutdown_background();
        code
    }

    async fn listen(self, relay: Arc<Relay>, json: bool) -> Result<ExitCode> {
        let listener =
            tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0))).await;
        let listener = listener.with_context(|| {
            format!(
                "cannot listen on port {}; leave out --port to get a free one",
                self.port.unwrap_or(0)
            )
        })?;
        let base = format!("http://{}/{}", listener.local_addr()?, relay.token);
        let urls = [
            ("OPENAI_BASE_URL", "openai"),
            ("ANTHROPIC_BASE_URL", "anthropic"),
            ("AELF_MEMORY_URL", "memory"),
        ]
        .map(|(name, end)| (name, format!("{base}/{end}")));
        let router = axum::Router::new().fallback(relay::answer).with_state(relay.clone());
        tokio::spawn(
            axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router)
                .into_future(),
        );
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let code = if let [program, arguments @ ..] = &self.command[..] {
            // An HTTP proxy that the program is set to use would not find this loopback.
            let direct = ["NO_PROXY", "no_proxy"].map(|name| {
                (
                    name,
                    std::env::var("no_proxy")
                        .or(std::env::var("NO_PROXY"))
                        .map_or("127.0.0.1".to_owned(), |hosts| hosts + ",127.0.0.1"),
                )
            });
            let child = tokio::process::Command::new(program)
                .args(arguments)
                .envs(urls)
                .envs(direct)
                .spawn();
            let mut child = child.with_context(|| format!("cannot run {}", program.display()))?;
            // The terminal sends an interrupt to the program too, which decides what comes of it.
            let status = tokio::select! {
                status = child.wait() => status?,
                _ = terminate.recv() => {
                    let pid = child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()));
                    pid.map(|pid| rustix::process::kill_process(pid, rustix::process::Signal::TERM)).transpose()?;
                    child.wait().await?
                }
            };
            ExitCode::from(
                status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8,
            )
        } else {
            match json {
                true => println!("{}", serde_json::json!(std::collections::BTreeMap::from(urls))),
                false => urls.iter().for_each(|(name, url)| println!("export {name}={url}")),
            }
            tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
            ExitCode::SUCCESS
        };
        relay.finish_storing().await;
        Ok(code)
    }
}

/// It is kept, so that with --port a program's base URL outlives a restart.
fn token(home: &Home) -> Result<String> {
    create_private_dir(&home.dir)?;
    let (path, mut token) = (home.dir.join("proxy.token"), String::new());
    let mut file = open_private(&path)?;
    file.lock()?;
    std::fs::File::open(&path)?.read_to_string(&mut token)?;
    if token.trim().len() < 32 {
        token = aelf_hookd::new_token()?;
        file.set_len(0)?;
        file.write_all(token.as_bytes())?;
    }
    Ok(token.trim().to_owned())
}
