//! Turns a guard's checkpoints into changes of its history.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::entry::{Digest, Entry};
use super::recorder::Recorder;
use crate::model::Resource;
use crate::store::{Checkpoint, Delta, Item, KnownPort, Record, RecordId, Whole};

pub(in crate::store) struct GuardFeed {
    recorder: Recorder,
    records: HashMap<RecordId, Digest>,
    ports: HashMap<Arc<str>, Digest>,
}

impl GuardFeed {
    pub(in crate::store) fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            records: HashMap::new(),
            ports: HashMap::new(),
        }
    }

    pub(in crate::store) fn recorder(&mut self) -> &mut Recorder {
        &mut self.recorder
    }

    pub(in crate::store) fn take(&mut self, checkpoint: &Checkpoint) {
        match checkpoint {
            Checkpoint::Changes(delta) if self.recorder.is_current() => self.take_changes(delta),
            Checkpoint::Whole(whole) if self.recorder.is_current() => self.take_whole(whole),
            Checkpoint::Whole(whole) | Checkpoint::Copy(whole) if self.recorder.wants_all() => {
                self.records.clear();
                self.ports.clear();
                if self.recorder.start_over() {
                    self.take_whole(whole);
                    self.recorder.end_revision();
                }
            }
            _ => {}
        }
    }

    fn take_changes(&mut self, delta: &Delta) {
        let written = &delta.written;
        (self.recorder).expect(delta.deleted.len(), written.records.len());
        for id in &delta.deleted {
            if let Some(digest) = self.records.remove(id) {
                self.recorder.remove(digest);
            }
        }
        for (&id, record) in &written.records {
            self.write(id, record);
        }
        self.write_ports(&written.ports);
    }

    fn take_whole(&mut self, whole: &Whole) {
        // The order of the records is that in which the meters were made.
        let mut records = Vec::from_iter(&whole.records);
        records.sort_unstable_by_key(|it| it.0);
        let is_gone = |id: &RecordId| records.binary_search_by_key(id, |it| it.0).is_err();
        let gone = Vec::from_iter(self.records.extract_if(|id, _| is_gone(id)));
        let new = records.len() - self.records.len().min(records.len());
        self.recorder.expect(gone.len(), new);
        for (_, digest) in gone {
            self.recorder.remove(digest);
        }
        self.records.reserve(new);
        for (id, record) in records {
            self.write(*id, record);
        }
        let ports = &whole.head.ports;
        for (_, digest) in self.ports.extract_if(|label, _| !ports.contains_key(label)) {
            self.recorder.remove(digest);
        }
        self.write_ports(ports);
    }

    /// Each write of the owner's gets a new id, but for a meter. So a record that differs under its
    /// old id is one that the guard has since read more exactly.
    fn write(&mut self, id: RecordId, record: &Record) {
        let is_meter =
            matches!(&record.item, Item::Resource(it) if matches!(**it, Resource::Meter(_)));
        let entry = Entry::Record(record.item.clone());
        let digest = match self.records.remove(&id) {
            Some(earlier) if !is_meter => self.recorder.amend(earlier, entry),
            earlier => self.recorder.replace(earlier, entry),
        };
        self.records.extend(digest.map(|it| (id, it)));
    }

    fn write_ports(&mut self, ports: &BTreeMap<Arc<str>, KnownPort>) {
        for (label, port) in ports {
            let earlier = self.ports.remove(label);
            let digest = self.recorder.replace(earlier, Entry::port(label, port));
            self.ports.extend(digest.map(|it| (label.clone(), it)));
        }
    }
}
