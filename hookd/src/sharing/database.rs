//! All the SQL that goes to PostgreSQL.

use std::collections::HashSet;

use aelf_memory::Id;
use aelf_memory::sharing::SyncRecord;
use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::connection::Connection;
use crate::projects::ProjectIdentity;

pub const BATCH: u32 = 2000;

pub struct Database {
    db: Connection,
    /// The database's role, after the person's name if they have one.
    pub me: String,
}

pub struct Listed {
    pub name: String,
    pub epoch: String,
    pub version: i64,
    pub project: Option<ProjectIdentity>,
    /// Whether I share it, or have stopped; `None` if I never have.
    pub is_mine: Option<bool>,
}

fn parsed<T: DeserializeOwned>(json: Option<&str>) -> Result<Option<T>> {
    json.map(serde_json::from_str)
        .transpose()
        .context("the database holds something that this aelf cannot read; upgrade aelf")
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string()
}

impl Database {
    pub fn open(url: &str, name: &str) -> Result<Self> {
        let db = Connection::open(url)?;
        let found = db.query("SELECT current_user::text, to_regclass('aelf.edge') IS NULL", &[])?;
        let (role, is_empty): (String, bool) = (found[0].get(0), found[0].get(1));
        if is_empty {
            db.run(include_str!("schema.sql"))?;
        }
        Ok(Self { db, me: if name.is_empty() { role } else { format!("{name} ({role})") } })
    }

    pub fn shares(&self) -> Result<Vec<Listed>> {
        let sql = "SELECT name, epoch, version, project::text, active FROM aelf.share LEFT JOIN aelf.member ON share = name AND person = $1";
        let listed = |row: &tokio_postgres::Row| {
            Ok(Listed {
                name: row.get(0),
                epoch: row.get(1),
                version: row.get(2),
                project: parsed(row.get(3))?,
                is_mine: row.get(4),
            })
        };
        self.db.query(sql, &[&self.me])?.iter().map(listed).collect()
    }

    /// Makes the share if need be, and notes whether I take part.
    pub fn set_member(
        &self,
        share: &str,
        project: Option<&ProjectIdentity>,
        active: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO aelf.share (name, project) VALUES ($1, $2::text::json) ON CONFLICT DO NOTHING";
        self.db.query(sql, &[&share, &project.map(json)])?;
        let sql = "INSERT INTO aelf.member VALUES ($1, $2, $3) ON CONFLICT (share, person) DO UPDATE SET active = $3";
        self.db.query(sql, &[&share, &self.me, &active]).map(drop)
    }

    /// The next records after `version`, each with its own. One statement, so one snapshot.
    pub fn after(&self, share: &str, version: i64) -> Result<Vec<(i64, SyncRecord)>> {
        let sql = "SELECT version, id, body::text, model, vectors,
                       (SELECT json_agg(e.body ORDER BY e.version, e.position) FROM aelf.event e WHERE e.share = m.share AND e.memory = m.id)::text,
                       (SELECT json_agg(e.body) FROM aelf.edge e WHERE e.share = m.share AND e.src = m.id)::text,
                       CASE WHEN body IS NULL THEN authors END
                   FROM (SELECT * FROM aelf.memory WHERE share = $1 AND version > $2 ORDER BY version LIMIT $3) m ORDER BY version";
        let record = |row: &tokio_postgres::Row| {
            let (events, edges) =
                (parsed(row.get(5))?.unwrap_or_default(), parsed(row.get(6))?.unwrap_or_default());
            let vectors = row.get::<_, Option<String>>(3).zip(row.get(4));
            Ok((
                row.get(0),
                SyncRecord {
                    id: row.get::<_, &str>(1).parse()?,
                    memory: parsed(row.get(2))?,
                    purged_by: row.get(7),
                    vectors,
                    events,
                    edges,
                },
            ))
        };
        self.db.query(sql, &[&share, &version, &i64::from(BATCH)])?.iter().map(record).collect()
    }

    /// Starts a transaction in which nobody else can write to the share, and gives its version.
    pub fn lock(&self, share: &str) -> Result<i64> {
        // So that a machine that freezes does not keep its share locked.
        self.db.run("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'")?;
        let found = self
            .db
            .query("SELECT version FROM aelf.share WHERE name = $1 FOR NO KEY UPDATE", &[&share])?;
        Ok(found.first().context("the share was removed just now")?.get(0))
    }

    /// Those of `records` that the share has.
    pub fn known(&self, share: &str, records: &[SyncRecord]) -> Result<HashSet<Id>> {
        let ids: Vec<String> = records.iter().map(|record| record.id.to_string()).collect();
        let sql = "SELECT id FROM aelf.memory WHERE share = $1 AND id = ANY($2)";
        self.db
            .query(sql, &[&share, &ids])?
            .iter()
            .map(|row| Ok(row.get::<_, &str>(0).parse()?))
            .collect()
    }

    /// Writes `records` as the versions after `version`, commits, and gives the last version.
    pub fn commit(&self, share: &str, version: i64, records: &[SyncRecord]) -> Result<i64> {
        let ids: Vec<String> = records.iter().map(|record| record.id.to_string()).collect();
        // PostgreSQL's text cannot hold a NUL, which JSON has an escape for.
        let column = |of: fn(&aelf_memory::Memory) -> String| -> Vec<Option<String>> {
            records
                .iter()
                .map(|record| record.memory.as_ref().map(|memory| of(memory).replace('\0', " ")))
                .collect()
        };
        let authors =
            column(|memory| memory.authors.keys().cloned().collect::<Vec<_>>().join(", "));
        let authors: Vec<Option<String>> = authors
            .into_iter()
            .zip(records)
            .map(|(authors, record)| authors.or(record.purged_by.clone()))
            .collect();
        let (models, vectors): (Vec<_>, Vec<_>) = records
            .iter()
            .map(|record| record.vectors.as_ref().map(|(model, bytes)| (model, bytes)).unzip())
            .unzip();
        self.db.query(
            "INSERT INTO aelf.memory
             SELECT $1, id, $2::bigint + n, kind, status, text, authors, at::timestamptz, body::json, model, vectors
             FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[], $10::text[], $11::bytea[])
                 WITH ORDINALITY AS given (id, kind, status, text, authors, at, body, model, vectors, n)
             ON CONFLICT (share, id) DO UPDATE SET (version, kind, status, text, authors, at, body, model, vectors) =
                 (excluded.version, excluded.kind, excluded.status, excluded.text, excluded.authors, excluded.at, excluded.body, excluded.model, excluded.vectors)",
            &[
                &share,
                &version,
                &ids,
                &column(|memory| memory.kind.to_string()),
                &column(|memory| memory.status.to_string()),
                &column(|memory| memory.text.clone()),
                &authors,
                &column(|memory| memory.at.max(jiff::Timestamp::UNIX_EPOCH).to_string()),
                &column(json),
                &models,
                &vectors,
            ],
        )?;
        let events = || records.iter().flat_map(|record| &record.events);
        let [memories, event_ids, bodies]: [Vec<String>; 3] = [
            events().map(|event| event.memory.to_string()).collect(),
            events().map(|event| event.id.to_string()).collect(),
            events().map(json).collect(),
        ];
        self.db.query(
            "INSERT INTO aelf.event SELECT $1, memory, id, $2, n, body::json
             FROM unnest($3::text[], $4::text[], $5::text[]) WITH ORDINALITY AS given (memory, id, body, n) ON CONFLICT DO NOTHING",
            &[&share, &version, &memories, &event_ids, &bodies],
        )?;
        self.db
            .query("DELETE FROM aelf.edge WHERE share = $1 AND src = ANY($2)", &[&share, &ids])?;
        let edges = || records.iter().flat_map(|record| &record.edges);
        let [from, relations, to, bodies]: [Vec<String>; 4] = [
            edges().map(|edge| edge.from.to_string()).collect(),
            edges().map(|edge| edge.relation.to_string()).collect(),
            edges().map(|edge| edge.to.to_string()).collect(),
            edges().map(json).collect(),
        ];
        self.db.query(
            "INSERT INTO aelf.edge SELECT $1, src, relation, dst, body::json
             FROM unnest($2::text[], $3::text[], $4::text[], $5::text[]) AS given (src, relation, dst, body)",
            &[&share, &from, &relations, &to, &bodies],
        )?;
        let purged: Vec<&String> = records
            .iter()
            .zip(&ids)
            .filter(|(record, _)| record.memory.is_none())
            .map(|(_, id)| id)
            .collect();
        if !purged.is_empty() {
            self.db.query(
                "DELETE FROM aelf.event WHERE share = $1 AND memory = ANY($2)",
                &[&share, &purged],
            )?;
            self.db.query(
                "DELETE FROM aelf.edge WHERE share = $1 AND dst = ANY($2)",
                &[&share, &purged],
            )?;
        }
        let last = version + records.len() as i64;
        self.db.query("UPDATE aelf.share SET version = $2 WHERE name = $1", &[&share, &last])?;
        self.db.run("COMMIT").map(|()| last)
    }

    /// Starts the transaction that holds the claims of a dream.
    pub fn begin_dream(&self) -> Result<()> {
        self.db.run("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30min'")
    }

    pub fn end_dream(&self) -> Result<()> {
        self.db.run("COMMIT")
    }

    /// Whether this transaction now has the sole right to dream over the share.
    pub fn claim_dream(&self, share: &str) -> Result<bool> {
        Ok(self.db.query(
            "SELECT pg_try_advisory_xact_lock(hashtext('aelf dream'), hashtext($1))",
            &[&share],
        )?[0]
            .get(0))
    }
}
