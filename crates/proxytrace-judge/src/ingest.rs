//! How events enter a model: [`Model::add`].
//!
//! It joins `model` and `analysis`, because a full model asks the analysis which rows to keep.

use proxytrace_core::event::Event;

use crate::{
    analysis::appraisal::claims,
    model::{Model, Size},
};

impl Model {
    /// Returns whether the findings may have changed in more than their counts.
    pub fn add(&mut self, event: Event) -> bool {
        let has_changed = self.record(event);
        if self.is_full() {
            self.keep(claims(self), Size::KEPT);
        }
        has_changed
    }

    /// Keeps little more than the findings of a model that has had its last event.
    pub fn summarize(&mut self) {
        if self.is_larger_than(Size::SUMMARY) {
            self.keep(claims(self), Size::SUMMARY);
        }
        self.shrink_to_fit();
    }
}

impl FromIterator<Event> for Model {
    fn from_iter<T: IntoIterator<Item = Event>>(events: T) -> Self {
        let mut model = Self::default();
        events.into_iter().for_each(|event| _ = model.add(event));
        model
    }
}
