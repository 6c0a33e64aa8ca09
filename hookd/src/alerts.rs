//! Faults to tell the user of, once. They are held in memory, as the store may be the fault.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// For each subject, what is still to be said about it.
#[derive(Default)]
pub struct Alerts(Mutex<BTreeMap<String, Option<String>>>);

impl Alerts {
    /// Does nothing for a subject that has come up before.
    pub fn raise(&self, subject: &str, message: String) {
        self.0.lock().entry(subject.to_owned()).or_insert(Some(message));
    }

    pub fn untold(&self) -> Vec<String> {
        self.0.lock().values().flatten().cloned().collect()
    }

    pub fn mark_told(&self, told: &[String]) {
        self.0
            .lock()
            .values_mut()
            .for_each(|message| _ = message.take_if(|message| told.contains(message)));
    }
}
