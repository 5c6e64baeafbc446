//! What a standing watch knows from the watches before it.

use proxytrace_core::event::{Boot, Carried, Consumer, Micros, UnixMillis};

use super::clock::MIN_STEP_MILLIS;

/// What a watch takes from its folder. The times are those of that recording.
#[derive(Default)]
pub struct ResumedState {
    /// The wall clock at time 0. `None` if nothing was recorded.
    pub clock: Option<UnixMillis>,
    pub end: Micros,
    pub boot: Option<Boot>,
    pub carried: Vec<Carried>,
    /// The consumers whose files set something.
    pub consumers: Vec<Consumer>,
    /// Some of the folder was not read, and an open finding may be in that part.
    pub is_partial: bool,
}

impl ResumedState {
    /// By how many milliseconds the wall clock was stepped while no watch ran, as far as that can be told.
    pub(super) fn step(&self, now: UnixMillis, boot: Option<Boot>) -> i64 {
        let Some(clock) = self.clock else { return 0 };
        let step = match (self.boot, boot) {
            (Some(old), Some(new)) if old.id == new.id && old.clock.abs_diff(new.clock) >= MIN_STEP_MILLIS => {
                new.clock.saturating_sub(old.clock)
            }
            _ => 0,
        };
        // The recording cannot have ended after now.
        let ended = clock.saturating_add(self.end.div_ceil(1000) as i64);
        step.min(now.saturating_sub(ended))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_between_two_watches_is_told_from_a_pause() {
        let boot = |id, clock| Some(Boot { id, clock });
        let past =
            ResumedState { clock: Some(100_000), end: 50_000_000, boot: boot(1, 90_000), ..ResumedState::default() };
        assert_eq!(past.step(900_000, boot(1, 90_001)), 0);
        assert_eq!(past.step(900_000, boot(1, 800_000)), 710_000);
        assert_eq!(past.step(80_000, boot(1, 10_000)), -80_000);
        assert_eq!(past.step(900_000, boot(2, 800_000)), 0);
        assert_eq!(past.step(80_000, boot(2, 70_000)), -70_000);
    }
}
