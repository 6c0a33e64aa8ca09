//! Another program's SQLite file, read loosely: older ones lack tables and columns.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::kinds::Composed;
use crate::record::{Kind, Memory, Scope, Source};
use crate::time::parse_time;

pub struct Database {
    db: Connection,
    /// Of the original.
    pub path: PathBuf,
    pub now: Timestamp,
    _copy: tempfile::TempDir,
}

impl Database {
    /// SQLite writes beside a file in WAL mode even to read it, so only a copy is opened.
    pub fn copy_of(path: &Path, work: &Path, now: Timestamp) -> Result<Self> {
        let (folder, real) = (tempfile::tempdir_in(work)?, path.canonicalize()?);
        for suffix in ["", "-wal", "-journal"] {
            let from = PathBuf::from(format!("{}{suffix}", real.display()));
            if suffix.is_empty() || from.exists() {
                let mut copy = fs::File::create(folder.path().join(format!("copy{suffix}")))?;
                std::io::copy(&mut fs::File::open(from)?, &mut copy)?;
            }
        }
        Ok(Self {
            db: Connection::open(folder.path().join("copy"))?,
            path: real,
            now,
            _copy: folder,
        })
    }

    pub fn has(&self, table: &str, column: &str) -> Result<bool> {
        let sql = "SELECT count(*) FROM pragma_table_info(?) WHERE name = ?";
        // Not passed on as SQLite's error, which would look like damage to aelf's own store.
        self.db
            .query_one(sql, [table, column], |row| row.get(0))
            .map_err(|cause| anyhow::anyhow!("it cannot be read: {cause}"))
    }

    /// In the order of storing. A table that is not there has none.
    pub fn rows(&self, table: &'static str) -> Result<Vec<Row>> {
        let read = || {
            if !self.db.table_exists(None, table)? {
                return Ok(Vec::new());
            }
            let mut statement = self.db.prepare(&format!("SELECT * FROM {table}"))?;
            let names: Vec<String> = statement.column_names().map(String::from).collect();
            let rows = statement.query_map([], |row| {
                let field = |(at, name): (usize, &String)| {
                    let value = match row.get_ref_unwrap(at) {
                        ValueRef::Integer(number) => number.to_string(),
                        ValueRef::Real(number) => number.to_string(),
                        ValueRef::Text(text) => String::from_utf8_lossy(text).trim().to_owned(),
                        ValueRef::Null | ValueRef::Blob(_) => String::new(),
                    };
                    (!value.is_empty()).then(|| (name.clone(), value))
                };
                Ok(Row {
                    fields: names.iter().enumerate().filter_map(field).collect(),
                    table,
                    now: self.now,
                })
            })?;
            rows.collect::<rusqlite::Result<_>>()
        };
        read()
            .map_err(|cause| anyhow::anyhow!("{cause}"))
            .with_context(|| format!("its table {table} cannot be read"))
    }
}

pub struct Row {
    fields: foldhash::HashMap<String, String>,
    table: &'static str,
    pub now: Timestamp,
}

impl Row {
    pub fn get(&self, column: &str) -> Option<String> {
        self.fields.get(column).cloned()
    }

    pub fn text(&self, column: &str) -> &str {
        self.fields.get(column).map_or("", String::as_str)
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn count(&self, column: &str) -> u32 {
        self.number(column).unwrap_or(0.0) as u32
    }

    pub fn time(&self, column: &str) -> Option<Timestamp> {
        parse_time(self.fields.get(column)?).ok()
    }

    pub fn json<T: DeserializeOwned + Default>(&self, column: &str) -> T {
        serde_json::from_str(self.text(column)).unwrap_or_default()
    }

    pub fn commas(&self, column: &str) -> Vec<String> {
        self.text(column)
            .split(',')
            .map(str::trim)
            .filter(|one| !one.is_empty())
            .map(String::from)
            .collect()
    }

    /// Those of `columns` that it has, for what aelf has no field of its own for.
    pub fn extras(&self, columns: &[&str]) -> Map<String, Value> {
        columns
            .iter()
            .filter_map(|column| Some(((*column).to_owned(), self.get(column)?.into())))
            .collect()
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.table, self.text("id"))
    }

    /// The name of the row of `table` that `column` points to.
    pub fn pointer(&self, table: &str, column: &str) -> String {
        format!("{table} {}", self.text(column))
    }

    pub fn created(&self) -> Timestamp {
        let columns = [
            "timestamp",
            "created_at",
            "started_at",
            "analyzed_at",
            "date",
            "updated_at",
            "last_seen",
        ];
        columns.into_iter().find_map(|column| self.time(column)).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn memory(&self, kind: Kind, text: &str) -> Memory {
        Memory {
            at: self.created(),
            ..Memory::new(Scope::default(), kind, Source::Import, text, self.now)
        }
    }

    pub fn composed(&self, details: impl Composed) -> Memory {
        Memory {
            at: self.created(),
            ..Memory::composed(Scope::default(), Source::Import, details, self.now)
        }
    }
}
