//! A thread that runs jobs in order, from a bounded queue. No job's failure stops the next.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex};

use crate::sidecar::Sidecar;

const MAX_QUEUED_BYTES: usize = 48 << 20;
/// What a job is taken to hold besides the text that it declares.
const JOB_BYTES: usize = 4096;

type Job = Box<dyn FnOnce(&Sidecar) -> Result<()> + Send>;

struct Queued {
    name: &'static str,
    job: Job,
    bytes: usize,
    since: Instant,
}

#[derive(Default)]
pub struct Worker {
    queue: Mutex<Queue>,
    pushed: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Queued>,
    bytes: usize,
    /// When the running job was queued.
    running: Option<Instant>,
    done: u64,
}

impl Worker {
    /// Queues a job that holds `bytes` of text, and tells whether there was room.
    pub fn push(
        &self,
        name: &'static str,
        bytes: usize,
        job: impl FnOnce(&Sidecar) -> Result<()> + Send + 'static,
    ) -> bool {
        let (mut queue, bytes) = (self.queue.lock(), bytes + JOB_BYTES);
        let fits = queue.bytes + bytes <= MAX_QUEUED_BYTES;
        if fits {
            queue.bytes += bytes;
            queue.waiting.push_back(Queued {
                name,
                job: Box::new(job),
                bytes,
                since: Instant::now(),
            });
            self.pushed.notify_one();
        }
        fits
    }

    /// Queues a job unless one of that name is waiting already.
    pub fn ensure(&self, name: &'static str, job: fn(&Sidecar) -> Result<()>) {
        let is_waiting = self.queue.lock().waiting.iter().any(|queued| queued.name == name);
        if !is_waiting {
            self.push(name, 0, job);
        }
    }

    /// Waits at most `timeout` for the jobs queued so far, and tells whether they are done.
    pub fn flush(&self, timeout: Duration) -> bool {
        let mut queue = self.queue.lock();
        let goal = queue.done + queue.waiting.len() as u64 + u64::from(queue.running.is_some());
        self.finished.wait_while_for(&mut queue, |queue| queue.done < goal, timeout);
        queue.done >= goal
    }

    /// How many jobs are not done, and how long the oldest has been waiting.
    pub fn backlog(&self) -> (usize, Duration) {
        let queue = self.queue.lock();
        let oldest = queue.running.or(queue.waiting.front().map(|queued| queued.since));
        (
            queue.waiting.len() + usize::from(queue.running.is_some()),
            oldest.map(|since| since.elapsed()).unwrap_or_default(),
        )
    }

    pub fn run(&self, sidecar: &Sidecar) {
        loop {
            let mut queue = self.queue.lock();
            self.pushed.wait_while(&mut queue, |queue| queue.waiting.is_empty());
            let Some(Queued { name, job, bytes, since }) = queue.waiting.pop_front() else {
                continue;
            };
            (queue.running, queue.bytes) = (Some(since), queue.bytes - bytes);
            drop(queue);
            let result = catch_unwind(AssertUnwindSafe(|| job(sidecar)))
                .unwrap_or_else(|_| Err(anyhow!("a bug in aelf")));
            if let Err(cause) = result {
                sidecar.report(name, &cause);
            }
            let mut queue = self.queue.lock();
            (queue.running, queue.done) = (None, queue.done + 1);
            self.finished.notify_all();
        }
    }
}
