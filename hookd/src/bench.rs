//! `aelf bench`: measures recall on a labelled set, in a store that is thrown away.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use aelf_memory::embed::{ModelFiles, ModelState};
use aelf_memory::recall::{Block, Lanes, Prompt, Search, Seen};
use aelf_memory::record::new_id;
use aelf_memory::{Engine, Scope};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Config;

const CORPUS: &str = include_str!("bench.tsv");
const MRR_DEPTH: usize = 10;

/// A line of `memories.jsonl` or `queries.jsonl`.
#[derive(Default, Deserialize)]
struct Row {
    id: String,
    text: String,
    #[serde(default)]
    group: String,
    at: Option<String>,
    #[serde(default)]
    relevant: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Lane {
    Keyword,
    Semantic,
    Graph,
}

pub struct DataSet {
    name: String,
    memories: Vec<Row>,
    queries: Vec<Row>,
}

#[derive(Serialize)]
pub struct Report {
    benchmark_name: String,
    aelfrice_version: &'static str,
    corpus_size: usize,
    /// Those with a relevant memory. The shares below are of these.
    query_count: usize,
    top_k: usize,
    hit_at_1: f64,
    hit_at_3: f64,
    hit_at_5: f64,
    hit_at_k: f64,
    mrr: f64,
    p50_latency_ms: f64,
    p99_latency_ms: f64,
    /// How often the hook's block holds a relevant memory.
    injected: f64,
    /// Queries with no relevant memory, and the share of them that get a block all the same.
    silence_count: usize,
    false_injections: f64,
    lanes: Vec<&'static str>,
}

impl DataSet {
    pub fn built_in() -> Self {
        let mut set = Self { name: "aelf-bench-v1".into(), memories: vec![], queries: vec![] };
        for (number, line) in CORPUS.lines().enumerate().filter(|(_, line)| !line.starts_with('#'))
        {
            let mut cells = line.split('\t').map(String::from);
            let text = cells.next().filter(|text| text != "-");
            let relevant = text.iter().map(|_| number.to_string()).collect::<Vec<_>>();
            set.memories.extend(text.map(|text| Row {
                id: number.to_string(),
                text,
                ..Row::default()
            }));
            set.queries.extend(cells.map(|text| Row {
                text,
                relevant: relevant.clone(),
                ..Row::default()
            }));
        }
        set
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let name = folder
            .canonicalize()
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        Ok(Self {
            name: name.unwrap_or_default(),
            memories: rows(&folder.join("memories.jsonl"))?,
            queries: rows(&folder.join("queries.jsonl"))?,
        })
    }

    pub fn measure(&self, model: &ModelFiles, lanes: &[Lane], top_k: usize) -> Result<Report> {
        let folder = tempfile::tempdir()?;
        // A clock that stands still makes the ranking the same every time.
        let now = Timestamp::constant(1_800_000_000, 0);
        let engine = Engine::open(
            &folder.path().join("bench.db"),
            ModelState::Off("not asked for".into()),
            Box::new(move || now),
        )?;
        if lanes.contains(&Lane::Semantic) {
            engine.load_model(model);
        }
        let semantic = engine.model(Default::default()).is_some();
        let lanes = Lanes {
            keyword: lanes.contains(&Lane::Keyword),
            semantic,
            graph: lanes.contains(&Lane::Graph),
        };
        ensure!(
            lanes.semantic || lanes.keyword,
            "the vector lane is off; `aelf setup` fetches the model"
        );
        let groups: BTreeSet<&str> = self.memories.iter().map(|row| row.group.as_str()).collect();
        let scopes: BTreeMap<&str, Scope> =
            groups.into_iter().map(|group| (group, Scope::of_project(new_id(now)))).collect();
        for (group, scope) in &scopes {
            let line = |row: &Row| {
                serde_json::json!({"key": row.id, "text": row.text, "at": row.at}).to_string()
                    + "\n"
            };
            engine.import(
                &self
                    .memories
                    .iter()
                    .filter(|row| row.group == *group)
                    .map(line)
                    .collect::<String>(),
                scope,
                aelf_memory::policy::Actor::Agent,
                None,
            )?;
        }
        while engine.embed_backlog()? {}

        let (mut ranks, mut times, mut hits, mut noise) = (vec![], vec![], vec![], vec![]);
        for query in &self.queries {
            let reach = [scopes
                .get(query.group.as_str())
                .with_context(|| format!("the group {:?} has no memories", query.group))?
                .clone()];
            let started = Instant::now();
            let found = engine
                .search(Search { lanes, ..Search::new(&query.text, &reach, top_k.max(MRR_DEPTH)) })?
                .hits;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            let is_relevant =
                |key: &Option<String>| key.as_ref().is_some_and(|key| query.relevant.contains(key));
            let seen = Seen::default();
            let log = engine.recall(
                &Prompt::opening(&query.text, &reach),
                &mut Block::new(&seen, Config::default().budget_tokens, now),
            )?;
            let shown: Vec<_> = engine.read(|store| {
                log.shown().filter_map(|one| store.get(one.id).transpose()).collect()
            })?;
            if query.relevant.is_empty() {
                noise.push(f64::from(!shown.is_empty()));
            } else {
                ranks.push(
                    found
                        .iter()
                        .position(|hit| is_relevant(&hit.memory.key))
                        .map_or(usize::MAX, |at| at + 1),
                );
                hits.push(f64::from(shown.iter().any(|memory| is_relevant(&memory.key))));
            }
        }
        times.sort_by(f64::total_cmp);
        let time = |share: f64| {
            rounded(times.get((share * times.len() as f64) as usize).copied().unwrap_or(0.0))
        };
        let within = |k: usize| mean(ranks.iter().map(|&rank| f64::from(rank <= k)));
        let named =
            [(lanes.keyword, "keyword"), (lanes.semantic, "semantic"), (lanes.graph, "graph")];
        Ok(Report {
            benchmark_name: self.name.clone(),
            aelfrice_version: env!("CARGO_PKG_VERSION"),
            corpus_size: self.memories.len(),
            query_count: ranks.len(),
            top_k,
            hit_at_1: within(1),
            hit_at_3: within(3),
            hit_at_5: within(5),
            hit_at_k: within(top_k),
            mrr: mean(
                ranks.iter().map(|&rank| if rank <= MRR_DEPTH { 1.0 / rank as f64 } else { 0.0 }),
            ),
            p50_latency_ms: time(0.5),
            p99_latency_ms: time(0.99),
            injected: mean(hits.into_iter()),
            silence_count: noise.len(),
            false_injections: mean(noise.into_iter()),
            lanes: named.into_iter().filter(|(on, _)| *on).map(|(_, name)| name).collect(),
        })
    }
}

fn rows<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let documents =
        serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    documents
        .collect::<Result<_, _>>()
        .with_context(|| format!("{} is not in the format of a data set", path.display()))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    rounded(values.fold(0.0, |sum, value| sum + value) / count)
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
