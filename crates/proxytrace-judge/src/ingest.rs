//! How events enter a model: [`Model::add`].
//!
//! It joins `model` and `analysis`, because a full model asks the analysis which rows to keep.

use proxytrace_core::event::Event;

use crate::{
    analysis::retention::retention_requests,
    model::{Model, TableSizes},
};

impl Model {
    /// Returns whether the findings may have changed in more than their counts.
    pub fn add(&mut self, event: Event) -> bool {
        let has_changed = self.record(event);
        if self.is_full() {
            self.keep(retention_requests(self), TableSizes::KEPT);
        }
        has_changed
    }

    /// Keeps little more than the findings of a model that has had its last event.
    pub fn summarize(&mut self) {
        if self.is_larger_than(TableSizes::SUMMARY) {
            self.keep(retention_requests(self), TableSizes::SUMMARY);
        }
        self.shrink_to_fit();
    }
}

impl FromIterator<Event> for Model {
    fn from_iter<T: IntoIterator<Item = Event>>(events: T) -> Self {
        let mut model = Self::default();
        for event in events {
            model.add(event);
        }
        model
    }
}
