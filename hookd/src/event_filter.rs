//! With both the plugin and the settings wired, an agent sends each event twice. The first counts.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WITHIN: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 256;
/// An event's ids are near one end of it or the other.
const END_BYTES: usize = 2048;

/// The events whose twin has not come, each with whether the plugin sent it.
#[derive(Default)]
pub struct EventFilter(Mutex<VecDeque<(u64, bool, Instant)>>);

impl EventFilter {
    pub fn is_second(&self, payload: &[u8], from_plugin: bool) -> bool {
        let (mut hasher, end) = (DefaultHasher::new(), END_BYTES.min(payload.len()));
        (payload.len(), &payload[..end], &payload[payload.len() - end..]).hash(&mut hasher);
        let (hash, mut single) = (hasher.finish(), self.0.lock());
        let twin = single.iter().position(|(other, sender, at)| {
            *other == hash && *sender != from_plugin && at.elapsed() < WITHIN
        });
        match twin {
            Some(at) => _ = single.remove(at),
            None => single.push_front((hash, from_plugin, Instant::now())),
        }
        single.truncate(REMEMBERED);
        twin.is_some()
    }
}
