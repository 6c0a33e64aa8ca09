//! The web page: a few built-in files, and operations as JSON. It listens on loopback only, from
//! `aelf ui` until nobody has asked for anything for a while.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aelf_hook_client::wire::{Hello, Tag};
use aelf_memory::text::hash;
use anyhow::{Context, Result};
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ops::{self, CATALOGUE, Invocation, Place};
use crate::sidecar::Sidecar;

/// An open page asks for something at least once a minute.
const IDLE: Duration = Duration::from_secs(10 * 60);
const MAX_BODY_BYTES: usize = 1 << 20;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// What the page needs. Nothing here reads or writes a file that the request names.
const OPERATIONS: &str = "activity conflicts demote feedback forget get graph/list graph/spread health history keep-both \
    last-dream lesson/apply lesson/dismiss lesson/review list lock locked log merge projects search stale stats supersede \
    trends undelete undo update";

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../web/", $name)))),+] };
}
const FILES: [(&str, &str); 13] = files!(
    "index.html",
    "style.css",
    "icon.svg",
    "app.js",
    "api.js",
    "parts.js",
    "charts.js",
    "detail.js",
    "activity.js",
    "memories.js",
    "review.js",
    "graph.js",
    "health.js"
);

#[derive(Default)]
pub struct Web(Mutex<Option<Arc<Site>>>);

struct Site {
    sidecar: Arc<Sidecar>,
    port: u16,
    token: String,
    /// Only its namespace and persona: the page picks the project.
    place: Place,
    used: Mutex<Instant>,
    closing: Notify,
}

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| anyhow::anyhow!("no random numbers: {cause}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// By their hashes, so that the time taken says nothing of the token.
pub fn is_token(given: &str, token: &str) -> bool {
    hash(&[given]) == hash(&[token])
}

impl Web {
    /// Starts serving unless it is so already, and gives the page's address.
    pub fn open(&self, sidecar: &Sidecar, port: Option<u16>, place: Place) -> Result<String> {
        let mut open = self.0.lock();
        let is_as_wanted = |site: &Arc<Site>| {
            port.is_none_or(|port| port == site.port)
                && (&site.place.namespace, &site.place.persona)
                    == (&place.namespace, &place.persona)
        };
        if let Some(site) = open.as_ref().filter(|site| is_as_wanted(site)) {
            *site.used.lock() = Instant::now();
            return Ok(site.address());
        }
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).with_context(|| {
                format!(
                    "cannot listen on port {}; leave out --port to get a free one",
                    port.unwrap_or(0)
                )
            })?;
        listener.set_nonblocking(true)?;
        let (sidecar, port) = (
            sidecar.itself.upgrade().context("the sidecar is leaving")?,
            listener.local_addr()?.port(),
        );
        let site = Arc::new(Site {
            sidecar,
            port,
            token: new_token()?,
            place,
            used: Mutex::new(Instant::now()),
            closing: Notify::new(),
        });
        tokio::spawn(serve(tokio::net::TcpListener::from_std(listener)?, site.clone()));
        open.replace(site.clone()).inspect(|old| old.closing.notify_one());
        Ok(site.address())
    }

    /// Tells whether it was open.
    pub fn close(&self) -> bool {
        self.0.lock().take().inspect(|site| site.closing.notify_one()).is_some()
    }

    pub fn close_if_idle(&self) {
        self.0
            .lock()
            .take_if(|site| site.used.lock().elapsed() > IDLE)
            .inspect(|site| site.closing.notify_one());
    }
}

async fn serve(listener: tokio::net::TcpListener, site: Arc<Site>) {
    let router = axum::Router::new().fallback(answer).with_state(site.clone());
    let _ = axum::serve(listener, router)
        .with_graceful_shutdown(async move { site.closing.notified().await })
        .await;
}

async fn answer(State(site): State<Arc<Site>>, request: Request) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let path = request.uri().path().to_owned();
    let (token, name) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
    if !is_token(token, &site.token) || !site.is_own(request.headers()) {
        return (StatusCode::FORBIDDEN, headers, "Run `aelf ui` for this page's address.\n")
            .into_response();
    }
    *site.used.lock() = Instant::now();
    let file =
        FILES.iter().find(|(file, _)| *file == if name.is_empty() { "index.html" } else { name });
    let operation =
        name.strip_prefix("api/").filter(|name| aelf_memory::text::listed(OPERATIONS, name));
    let (status, sort, body) = match (request.method().clone(), file, operation) {
        (Method::GET, Some((name, content)), _) => {
            (StatusCode::OK, content_type(name), (*content).to_owned())
        }
        (Method::POST, _, Some(operation)) => {
            let (operation, body) =
                (operation.replace('/', " "), to_bytes(request.into_body(), MAX_BODY_BYTES).await);
            match tokio::task::spawn_blocking(move || {
                site.perform(&operation, body.ok().as_deref())
            })
            .await
            {
                Ok((Tag::Failed, problem)) => (
                    StatusCode::BAD_REQUEST,
                    "application/json",
                    serde_json::json!({"error": problem}).to_string(),
                ),
                Ok((_, output)) => (StatusCode::OK, "application/json", output),
                Err(_) => (
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "text/plain",
                    "This is a bug in aelf.\n".to_owned(),
                ),
            }
        }
        _ => (StatusCode::NOT_FOUND, "text/plain", "There is no such page.\n".to_owned()),
    };
    (status, headers, [(header::CONTENT_TYPE, sort)], body).into_response()
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

impl Site {
    fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Whether the request is for this host, and from no other page.
    fn is_own(&self, headers: &HeaderMap) -> bool {
        let is_host = |given: &str| {
            ["127.0.0.1", "localhost"].iter().any(|host| given == format!("{host}:{}", self.port))
        };
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        text(header::HOST).is_some_and(is_host)
            && text(header::ORIGIN)
                .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(is_host))
    }

    /// As the user, from outside any project.
    fn perform(&self, operation: &str, body: Option<&[u8]>) -> (Tag, String) {
        let invocation = body.context("the request is over 1 MiB").and_then(|body| {
            let Invocation { request, place, .. } = CATALOGUE
                .named(operation, &serde_json::from_slice(body).context("send a JSON object")?)?;
            Ok(Invocation {
                request,
                place: Place { project: place.project, global: place.global, ..self.place.clone() },
                json: true,
            })
        });
        ops::execute(
            &self.sidecar,
            aelf_memory::policy::Actor::User,
            &Hello::default(),
            invocation,
            &|_| true,
        )
    }
}
