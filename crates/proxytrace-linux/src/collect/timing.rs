//! How long the collector waits before it reports, and when silence proves nothing.

use proxytrace_core::event::Micros;

/// After this long without an answer, a dial, a question or a request has stalled.
pub const STALL: Micros = 3_000_000;
/// How long an event is held back for what usually follows at once.
pub const GRACE: Micros = 250_000;

/// The latest times at which the kernel may have failed to report something.
#[derive(Clone, Copy, Default)]
pub struct LatestLosses {
    /// Any record may have been lost.
    pub record: Option<Micros>,
    /// A socket may have changed its state unseen.
    pub skipped_state: Option<Micros>,
}

impl LatestLosses {
    pub fn has_loss_since(self, time: Micros) -> bool {
        self.record.is_some_and(|loss| loss >= time)
    }

    pub fn has_skipped_state_since(self, time: Micros) -> bool {
        self.skipped_state.is_some_and(|skip| skip >= time)
    }
}
