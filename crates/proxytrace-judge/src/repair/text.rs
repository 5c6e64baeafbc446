//! What `fix` says beside its diff.

use proxytrace_core::text::distinct;

use super::Repair;
use crate::{
    diagnose::Severity,
    report::{
        layout::{BOLD, FIX, GUTTER, Layout, colour},
        steps,
    },
};

/// What the diff is for, what must be known of it, and then each thing that is left to a person.
pub fn render(repairs: &[Repair], layout: Layout) -> String {
    let (automatic, manual): (Vec<&Repair>, Vec<&Repair>) = repairs.iter().partition(|repair| repair.is_automatic());
    let mut text = String::new();
    for title in distinct(automatic.iter().map(|repair| &repair.title)) {
        text += &layout.paragraph(&format!("{FIX}fix{FIX:#}: "), "     ", title);
    }
    for note in distinct(automatic.iter().flat_map(|repair| &repair.steps.notes)) {
        text += &remark(note.kind, &note.text, layout);
    }
    for repair in automatic.iter().filter(|repair| repair.steps.replay.is_some_and(|replay| replay.repaired == 0)) {
        text += &remark("unknown", &format!("this fix could not be replayed: {}", repair.title), layout);
    }
    text.extend(distinct(manual.iter().map(|repair| left_over(repair, layout))));
    text
}

fn remark(kind: &str, text: &str, layout: Layout) -> String {
    layout.paragraph(&format!("   {GUTTER}={GUTTER:#} {BOLD}{kind}{BOLD:#}: "), "     ", text)
}

fn left_over(repair: &Repair, layout: Layout) -> String {
    let style = colour(Severity::Warning);
    let label = if repair.is_remark { "left alone" } else { "left to you" };
    let mut text = layout.paragraph(&format!("\n{style}{label}{style:#}: "), "     ", &repair.title);
    text.extend(repair.obstacle.iter().map(|obstacle| remark("why", obstacle, layout)));
    text + &steps::render(&repair.steps, "by hand", layout)
}
