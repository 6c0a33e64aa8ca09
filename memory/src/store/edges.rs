//! Queries of edges. Each is bounded, so that a hub costs no more than any other memory.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Params, params};

use super::Reader;
use crate::record::{Edge, Id, Memory, Relation, Scope};

impl Reader<'_> {
    /// A memory's edges of these relations: at most `limit` of each, each way, the newest ends first.
    pub fn edges_of(&self, id: Id, relations: &[Relation], limit: u32) -> Result<Vec<Edge>> {
        let sql = "SELECT * FROM (SELECT * FROM edge WHERE src = ?1 AND relation = ?2 ORDER BY dst DESC LIMIT ?3) UNION ALL
                   SELECT * FROM (SELECT * FROM edge WHERE dst = ?1 AND relation = ?2 ORDER BY src DESC LIMIT ?3)";
        let (id, mut found) = (id.to_string(), Vec::new());
        for relation in relations {
            found.extend(self.edges_where(sql, params![id, relation.name(), limit])?);
        }
        Ok(found)
    }

    /// The other ends of [`Reader::edges_of`], which the indexes alone can give.
    pub(crate) fn ends_of(&self, id: Id, relation: Relation, limit: u32) -> Result<Vec<Id>> {
        let mut statement = self.db.prepare_cached(
            "SELECT * FROM (SELECT dst FROM edge WHERE src = ?1 AND relation = ?2 ORDER BY dst DESC LIMIT ?3) UNION ALL
             SELECT * FROM (SELECT src FROM edge WHERE dst = ?1 AND relation = ?2 ORDER BY src DESC LIMIT ?3)",
        )?;
        let values = params![id.to_string(), relation.name(), limit];
        statement.query_and_then(values, |row| Ok(row.get_ref(0)?.as_str()?.parse()?))?.collect()
    }

    /// As [`Reader::edges_of`], each with its other end, if that is in `reach` and not forgotten.
    pub fn neighbours(
        &self,
        reach: &[Scope],
        id: Id,
        relations: &[Relation],
        limit: u32,
    ) -> Result<Vec<(Edge, Memory)>> {
        let mut found = Vec::new();
        for edge in self.edges_of(id, relations, limit)? {
            found.extend(self.visible(reach, edge.other(id))?.map(|other| (edge, other)));
        }
        Ok(found)
    }

    pub fn edge(&self, from: Id, relation: Relation, to: Id) -> Result<Option<Edge>> {
        let sql = "SELECT * FROM edge WHERE src = ? AND relation = ? AND dst = ?";
        Ok(self.edges_where(sql, [&from.to_string(), relation.name(), &to.to_string()])?.pop())
    }

    /// Every edge that someone drew from this memory.
    pub fn edges_from(&self, id: Id) -> Result<Vec<Edge>> {
        self.edges_where(
            "SELECT * FROM edge WHERE src = ? AND relation != 'mentions'",
            [id.to_string()],
        )
    }

    /// Edges from and to a memory: at most `limit` each way. Those that aelf derives from
    /// names are left out.
    pub fn edges(&self, id: Id, limit: u32) -> Result<Vec<Edge>> {
        self.edges_where(
            "SELECT * FROM (SELECT * FROM edge WHERE src = ?1 AND relation != 'mentions' LIMIT ?2) UNION ALL
             SELECT * FROM (SELECT * FROM edge WHERE dst = ?1 AND relation != 'mentions' LIMIT ?2)",
            params![id.to_string(), limit],
        )
    }

    pub fn all_edges(&self) -> Result<Vec<Edge>> {
        self.edges_where("SELECT * FROM edge", [])
    }

    /// The latest pairs of live memories in `reach` that may conflict or be duplicates, each
    /// with the later first.
    pub fn doubts(&self, reach: &[Scope], limit: usize) -> Result<Vec<(Relation, Memory, Memory)>> {
        let sql = "SELECT json_array(relation, json(a.body), json(b.body)) FROM edge INDEXED BY edge_doubt
                   JOIN memory AS a ON a.id = src JOIN memory AS b ON b.id = dst
                   WHERE relation IN ('contradicts', 'resembles') AND a.status = 'live' AND b.status = 'live'
                   AND a.scope IN (SELECT value FROM json_each(?1)) AND b.scope IN (SELECT value FROM json_each(?1))
                   AND relation = ?2 ORDER BY src DESC LIMIT ?3";
        let scopes = serde_json::to_string(&reach.iter().map(Scope::key).collect::<Vec<_>>())?;
        let mut found = Vec::new();
        for relation in [Relation::Contradicts, Relation::Resembles] {
            let room = i64::try_from(limit - found.len()).unwrap_or(-1);
            found.extend(self.documents(sql, params![scopes, relation.name(), room])?);
        }
        Ok(found)
    }

    pub(super) fn edges_where(&self, sql: &str, params: impl Params) -> Result<Vec<Edge>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let edges = statement.query_and_then(params, |row| {
            let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
            let (from, relation, to) = (text(0)?.parse()?, text(1)?.parse()?, text(2)?.parse()?);
            let at = row.get::<_, Option<i64>>(4)?.map(Timestamp::from_millisecond).transpose()?;
            Ok(Edge { from, relation, to, weight: row.get(3)?, at, note: row.get(5)? })
        })?;
        edges.collect()
    }

    /// The live memories that stand in `relation` to this one, whichever way the edge runs.
    pub fn related(&self, id: Id, relation: Relation) -> Result<Vec<Memory>> {
        self.documents(
            "SELECT body FROM memory WHERE status = 'live' AND id IN (
                 SELECT dst FROM edge WHERE src = ?1 AND relation = ?2 UNION ALL
                 SELECT src FROM edge WHERE dst = ?1 AND relation = ?2)",
            [&id.to_string(), relation.name()],
        )
    }

    pub fn edge_count(&self) -> Result<i64> {
        Ok(self.number("SELECT count(*) FROM edge", [])?.unwrap_or(0))
    }
}
