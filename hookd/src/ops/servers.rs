//! The registry of MCP servers: common ones, those that the agent is set up with, and those
//! that someone has described.

use std::collections::BTreeMap;

use aelf_memory::kinds::entity::checked_name;
use aelf_memory::kinds::tool::Server;
use aelf_memory::{Kind, Memory};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, operations};

const COMMON: [(&str, &str); 14] = [
    ("brave-search", "Web search"),
    ("fetch", "Fetches web pages"),
    ("filesystem", "Reads and writes files"),
    ("github", "Repositories, issues and pull requests"),
    ("go-mcp-computer-use", "Mouse, keyboard and screen"),
    ("google-drive", "Files in Google Drive"),
    ("memory", "A knowledge graph in a file"),
    ("notion", "Pages and databases in Notion"),
    ("playwright", "Drives a browser"),
    ("postgres", "Queries PostgreSQL"),
    ("puppeteer", "Drives Chrome"),
    ("sentry", "Error reports"),
    ("slack", "Channels and messages"),
    ("sqlite", "Queries SQLite"),
];

operations! {
    /// Keep a registry of MCP servers
    ServerOps {
        Add(AddServer),
        Show(ShowServer),
        List(ListServers),
    }
}

#[derive(Serialize)]
pub struct Known {
    #[serde(flatten)]
    server: Server,
    /// The agent is set up with it here.
    configured: bool,
}

impl Caller<'_> {
    fn servers(&self) -> Result<Vec<Known>> {
        let own = self.agent.servers(self.hello, &self.site.root);
        let named = own.iter().map(|name| Server { name: name.clone(), ..Server::default() });
        let common = COMMON.map(|(name, what)| Server {
            name: name.into(),
            description: Some(what.into()),
            ..Server::default()
        });
        let described = self.listed(Kind::Server, 1000, |_| true)?;
        let all = named.chain(common).chain(described.iter().filter_map(Memory::server).cloned());
        let by_name: BTreeMap<String, Server> =
            all.map(|server| (server.name.to_lowercase(), server)).collect();
        let known = |server: Server| Known {
            configured: own.iter().any(|name| name.eq_ignore_ascii_case(&server.name)),
            server,
        };
        Ok(by_name.into_values().map(known).collect())
    }

    fn server(&self, name: &str) -> Result<Option<Known>> {
        Ok(self
            .servers()?
            .into_iter()
            .find(|known| known.server.name.eq_ignore_ascii_case(name.trim())))
    }
}

/// Describe an MCP server; this is shown when one of its tools fails
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddServer {
    /// Its name in the agent's configuration
    name: String,
    /// What it does
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Where it comes from
    #[arg(long)]
    source: Option<String>,
    /// Who makes it
    #[arg(long)]
    creator: Option<String>,
    /// Its repository
    #[arg(long, value_name = "URL")]
    repo_url: Option<String>,
    /// How many tools it has
    #[arg(long, value_name = "N")]
    tool_count: Option<u32>,
    /// It has a report_issue tool
    #[arg(long)]
    has_report: bool,
    /// It takes screenshots
    #[arg(long)]
    has_screenshot: bool,
    /// It reads text from images
    #[arg(long)]
    has_ocr: bool,
    /// It runs chains of calls
    #[arg(long)]
    has_chain: bool,
}

impl Operation for AddServer {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let was = caller.server(&self.name)?.map(|known| known.server).unwrap_or_default();
        let abilities = [
            ("report", self.has_report),
            ("screenshot", self.has_screenshot),
            ("ocr", self.has_ocr),
            ("chain", self.has_chain),
        ];
        let abilities = abilities
            .into_iter()
            .filter(|(name, has)| *has || was.abilities.iter().any(|known| known == name));
        let server = Server {
            name: checked_name(&self.name)?,
            abilities: abilities.map(|(name, _)| name.to_owned()).collect(),
            description: self.description.clone().or(was.description),
            source: self.source.clone().or(was.source),
            creator: self.creator.clone().or(was.creator),
            repo_url: self.repo_url.clone().or(was.repo_url),
            tool_count: self.tool_count.or(was.tool_count),
        };
        caller.keep(Memory::composed(
            caller.base.widest(),
            caller.source(),
            server,
            caller.engine.now(),
        ))
    }

    fn show(&self, server: &Memory, screen: &mut Screen) {
        screen.memory(server, true);
    }
}

/// Show what is known of an MCP server
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowServer {
    /// Its name
    name: String,
}

impl Operation for ShowServer {
    type Output = Known;

    fn run(&self, caller: &Caller) -> Result<Known> {
        caller.server(&self.name)?.with_context(|| {
            format!("no server is called {:?}; `aelf server list` shows them", self.name)
        })
    }

    fn show(&self, known: &Known, screen: &mut Screen) {
        let Server { name, description, source, creator, repo_url, tool_count, abilities } =
            known.server.clone();
        screen.field("name", name + if known.configured { ", set up here" } else { "" });
        screen.fields([
            ("description", description),
            ("source", source),
            ("creator", creator),
            ("repository", repo_url),
            ("tools", tool_count.map(|count| count.to_string())),
            ("can do", Some(abilities.join(", "))),
        ]);
    }
}

/// List the MCP servers; * marks those that the agent is set up with here
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListServers {}

impl Operation for ListServers {
    type Output = Vec<Known>;

    fn run(&self, caller: &Caller) -> Result<Vec<Known>> {
        caller.servers()
    }

    fn show(&self, servers: &Vec<Known>, screen: &mut Screen) {
        for Known { server, configured } in servers {
            screen.line(
                format!(
                    "{} {:<22} {}",
                    if *configured { '*' } else { ' ' },
                    server.name,
                    server.description.as_deref().unwrap_or_default()
                )
                .trim_end(),
            );
        }
    }
}
