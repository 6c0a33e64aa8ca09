//! One call's way through: recall, forward, stream back, store. Nothing of a call is logged.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aelf_hookd::config::Config;
use aelf_hookd::is_token;
use aelf_hookd::ops::{
    Added, AfterCall, BeforeCall, Blocks, CATALOGUE, Invocation, Place, Request as Operation,
};
use aelf_memory::Scope;
use aelf_memory::text::hex_hash;
use anyhow::{Context, Result, ensure};
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::formats::{Answer, Call, Format, Reply, Said};
use super::history::with_blocks;
use crate::client::{Client, Output};

/// The providers' own limits are lower.
const MAX_CALL_BYTES: usize = 128 << 20;
const MAX_EARLIER: usize = 30;
const MAX_API_BYTES: usize = 1 << 20;
/// After this a call goes on without memory.
const RECALL_TIMEOUT: Duration = Duration::from_secs(2);
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
];

pub struct Relay {
    pub client: Client,
    pub http: reqwest::Client,
    pub config: Config,
    pub token: String,
    /// For calls whose URL names none.
    pub place: Place,
    /// Whether the end users that calls name share one memory.
    pub one_user: bool,
    /// For each namespace, the exchanges being stored, each of which holds a receiver. A call
    /// waits for them, as it may follow its predecessor by a millisecond.
    pub storing: Mutex<HashMap<Option<String>, watch::Sender<()>>>,
}

/// A call on its way, with what is to be stored once it is answered.
struct Sent {
    place: Place,
    call: Call,
    /// What its last message got, if that is new.
    added: Option<Added>,
    /// All that the provider will hold of aelf's, if it keeps conversations.
    chain: Option<String>,
}

impl Sent {
    fn report(mut self, answer: Answer) -> (AfterCall, Place) {
        let (last, mut added) = (self.call.said.pop(), Vec::new());
        if let Some((said, new)) = last.as_ref().zip(self.added) {
            added.extend(said.marks_with(&answer).into_iter().map(|mark| (mark, new.clone())));
        }
        let chain = self.chain.map(|block| Added { block, is_part: false });
        added.extend(self.call.conversation.or(answer.id).zip(chain));
        (AfterCall { added, exchange: last.map(|said| (said.text, answer.text)) }, self.place)
    }
}

fn refusal(status: StatusCode, problem: impl std::fmt::Display) -> Response {
    // A shape that both providers' SDKs show.
    (status, axum::Json(json!({"type": "error", "error": {"type": "aelf_proxy_error", "message": format!("{problem:#}")}}))).into_response()
}

fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    let named = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|value| value.to_str())
        .flat_map(|names| names.split(','));
    let named: Vec<HeaderName> =
        named.chain(HOP_BY_HOP).filter_map(|name| name.trim().parse().ok()).collect();
    named.into_iter().for_each(|name| _ = headers.remove(name));
    headers
}

pub async fn answer(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let (token, rest) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
    if !is_token(token, &relay.token) {
        return refusal(StatusCode::FORBIDDEN, "use a base URL that `aelf proxy` printed");
    }
    let (namespace, rest) = rest
        .strip_prefix("ns/")
        .and_then(|rest| rest.split_once('/'))
        .map_or((None, rest), |(name, rest)| (Some(name), rest));
    let place = match relay.place_for(namespace) {
        Ok(place) => place,
        Err(cause) => return refusal(StatusCode::BAD_REQUEST, cause),
    };
    let (service, route) = rest.split_once('/').unwrap_or((rest, ""));
    match service {
        "memory" => match relay.serve_api(route, place, request).await {
            Ok(output) => {
                ([(header::CONTENT_TYPE, "application/json")], output.text).into_response()
            }
            Err(cause) => refusal(StatusCode::BAD_REQUEST, cause),
        },
        "openai" | "anthropic" => relay.forward(service, route, place, request).await,
        _ => refusal(StatusCode::NOT_FOUND, "after the token comes openai, anthropic or memory"),
    }
}

impl Relay {
    fn place_for(&self, namespace: Option<&str>) -> Result<Place> {
        let Some(name) = namespace else { return Ok(self.place.clone()) };
        let namespace = Scope::namespace_named(&percent_decode_str(name).decode_utf8()?)?;
        ensure!(
            namespace.is_some(),
            "no URL reaches the default namespace, which has the coding memories; choose another name"
        );
        Ok(Place { namespace, global: true, ..Place::default() })
    }

    /// Within `place`, that of one end user.
    fn place_of(&self, end_user: Option<&str>, place: Place) -> Place {
        let own = place.namespace.clone().unwrap_or_default();
        let is_named_in_url = |user: &str| user == own && place.namespace != self.place.namespace;
        let Some(user) = end_user.filter(|user| !self.one_user && !is_named_in_url(user)) else {
            return place;
        };
        let name = format!("{own}/{user}");
        let is_usable =
            Scope::namespace_named(&name).is_ok_and(|named| named.as_ref() == Some(&name));
        let name = if is_usable { name } else { format!("{own}/{}", hex_hash(&[user])) };
        Place { namespace: Some(name), global: true, ..Place::default() }
    }

    /// Once what is being stored in its namespace is there.
    async fn invoke(&self, invocation: Invocation) -> Result<Output> {
        let storing = self.storing.lock().get(&invocation.place.namespace).cloned();
        if let Some(storing) = storing {
            let _ = timeout(RECALL_TIMEOUT / 4, storing.closed()).await;
        }
        let client = self.client.clone();
        spawn_blocking(move || client.invoke(invocation)).await?
    }

    pub async fn finish_storing(&self) {
        let all: Vec<_> = self.storing.lock().values().cloned().collect();
        let _ = timeout(
            5 * RECALL_TIMEOUT,
            futures_util::future::join_all(all.iter().map(watch::Sender::closed)),
        )
        .await;
    }

    async fn serve_api(&self, name: &str, place: Place, request: Request) -> Result<Output> {
        ensure!(request.method() == Method::POST, "use POST");
        let allowed: &[&str] = match name {
            "add" => &["text", "kind", "key", "tags", "metadata", "priority", "expires"],
            "search" => &["query", "limit", "kind"],
            "context" => &["prompt"],
            "clear" => &["purge"],
            _ => anyhow::bail!("there are add, search, context and clear"),
        };
        let body = to_bytes(request.into_body(), MAX_API_BYTES)
            .await
            .context("the request is over 1 MiB")?;
        let mut arguments: Map<String, Value> = if body.is_empty() {
            Map::new()
        } else {
            serde_json::from_slice(&body).context("send a JSON object")?
        };
        ensure!(
            arguments.keys().all(|given| allowed.contains(&given.as_str())),
            "{name} takes only: {}",
            allowed.join(", ")
        );
        if name == "add" {
            arguments.entry("kind").or_insert("factual".into());
        }
        self.invoke(Invocation { place, json: true, ..CATALOGUE.named(name, &arguments)? }).await
    }

    async fn forward(
        self: Arc<Self>,
        provider: &str,
        route: &str,
        place: Place,
        request: Request,
    ) -> Response {
        let upstream = if provider == "openai" {
            &self.config.openai_upstream
        } else {
            &self.config.anthropic_upstream
        };
        let (head, body) = request.into_parts();
        let url = format!(
            "{}/{route}{}",
            upstream.trim_end_matches('/'),
            head.uri.query().map(|query| format!("?{query}")).unwrap_or_default()
        );
        let (mut headers, mut sent) = (passed_on(head.headers), None);
        let body = match Format::of(provider, route).filter(|_| head.method == Method::POST) {
            Some(format) => {
                let Ok(mut body) = to_bytes(body, MAX_CALL_BYTES).await else {
                    return refusal(
                        StatusCode::PAYLOAD_TOO_LARGE,
                        "the request is over 128 MiB, or broke off",
                    );
                };
                if let Some(call) = Call::read(&body) {
                    let place = self.place_of(call.end_user.as_deref(), place);
                    let (changed, sending) = self.with_memory(&body, format, call, place).await;
                    body = changed.into();
                    // The reply has to be read on its way.
                    [header::CONTENT_LENGTH, header::ACCEPT_ENCODING]
                        .into_iter()
                        .for_each(|name| _ = headers.remove(name));
                    sent = sending;
                }
                Some(reqwest::Body::from(body))
            }
            None => (!axum::body::HttpBody::is_end_stream(&body))
                .then(|| reqwest::Body::wrap_stream(body.into_data_stream())),
        };
        let sending = self.http.request(head.method, url).headers(headers);
        match body.into_iter().fold(sending, reqwest::RequestBuilder::body).send().await {
            Ok(response) => self.stream_back(response, sent),
            Err(cause) => {
                let status = if cause.is_timeout() {
                    StatusCode::GATEWAY_TIMEOUT
                } else {
                    StatusCode::BAD_GATEWAY
                };
                // A URL can hold a key.
                refusal(
                    status,
                    anyhow::Error::new(cause.without_url())
                        .context(format!("aelf proxy cannot reach {provider}_upstream")),
                )
            }
        }
    }

    async fn with_memory(
        &self,
        body: &[u8],
        format: Format,
        call: Call,
        place: Place,
    ) -> (Vec<u8>, Option<Sent>) {
        let new = call.said.last().filter(|last| last.answer.is_none());
        let old = &call.said[..call.said.len() - usize::from(new.is_some())];
        let marks = |said: &Said| {
            let answered = said.answer.iter().flat_map(|answer| said.marks_with(answer));
            answered.chain([said.mark.clone()]).collect()
        };
        let request = BeforeCall {
            said: new.map(|said| said.text.clone()),
            earlier: old.iter().rev().take(MAX_EARLIER).map(|said| said.text.clone()).collect(),
            answered: old.iter().map(marks).collect(),
            continues: call.continues.clone(),
        };
        let Blocks { earlier, new: block, chain, is_continued } =
            self.recall(request, place.clone()).await;
        // It goes on from a response that is not this namespace's, and so may be any end user's.
        if call.continues != call.conversation
            && !is_continued
            && call.end_user.is_none()
            && !self.one_user
        {
            return (body.to_vec(), None);
        }
        let added = new.map(|said| Added { block, is_part: body[said.content.start] == b'[' });
        if let Some((said, added)) = new.zip(added.clone()) {
            self.store(
                AfterCall { added: vec![(said.mark.clone(), added)], exchange: None },
                place.clone(),
            );
        }
        let changed =
            with_blocks(body, format, old.iter().zip(&earlier).chain(new.zip(added.as_ref())));
        let chain = (format == Format::Responses).then_some(chain);
        (changed, Some(Sent { place, call, added, chain }))
    }

    async fn recall(&self, request: BeforeCall, place: Place) -> Blocks {
        let invocation = Invocation { request: Operation::BeforeCall(request), place, json: true };
        let recalled = timeout(RECALL_TIMEOUT, self.invoke(invocation)).await;
        let blocks = recalled
            .context("it took too long")
            .flatten()
            .and_then(|output| Ok(serde_json::from_str(&output.text)?));
        blocks
            .inspect_err(|cause| eprintln!("aelf: a call went on without memory: {cause:#}"))
            .unwrap_or_default()
    }

    /// If the client hangs up, the stream is dropped, and with it the provider's connection.
    fn stream_back(
        self: Arc<Self>,
        response: reqwest::Response,
        exchange: Option<Sent>,
    ) -> Response {
        let (status, headers, length) =
            (response.status(), passed_on(response.headers().clone()), response.content_length());
        let is_stream = headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|sort| sort.as_bytes().starts_with(b"text/event-stream"));
        let (mut reading, mut passed) = (
            exchange
                .filter(|_| status.is_success())
                .map(|exchange| (exchange, Reply::new(is_stream))),
            0,
        );
        let chunks = response
            .bytes_stream()
            .map(Some)
            .chain(futures_util::stream::iter([None]))
            .filter_map(move |chunk| {
                // Storing starts before the last bytes go out, so that the client's next call finds it begun.
                let is_over = match (&chunk, &mut reading) {
                    (Some(Ok(bytes)), Some((_, reply))) => {
                        passed += bytes.len() as u64;
                        reply.push(bytes) || Some(passed) == length
                    }
                    _ => true,
                };
                if let Some((sent, reply)) = reading.take_if(|_| is_over)
                    && let Some(answer) = reply.finish()
                {
                    let (report, place) = sent.report(answer);
                    self.store(report, place);
                }
                std::future::ready(chunk.map(|chunk| chunk.map_err(reqwest::Error::without_url)))
            });
        (status, headers, Body::from_stream(chunks)).into_response()
    }

    fn store(&self, exchange: AfterCall, place: Place) {
        let (mut storing, client) = (self.storing.lock(), self.client.clone());
        storing.retain(|_, others| !others.is_closed());
        let in_progress = storing
            .entry(place.namespace.clone())
            .or_insert_with(|| watch::channel(()).0)
            .subscribe();
        spawn_blocking(move || {
            if let Err(cause) = client.invoke(Invocation {
                request: Operation::AfterCall(exchange),
                place,
                json: false,
            }) {
                eprintln!("aelf: an exchange was not stored: {cause:#}");
            }
            drop(in_progress);
        });
    }
}
