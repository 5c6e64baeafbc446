//! What a report was made from. That decides which command mends its faults.

use proxytrace_core::text::{distinct, shell_word};

use crate::diagnose::{Edit, Steps};

/// Stands in a command for a trace that the reader must name.
const ANY_TRACE: &str = "TRACE";
const MAX_ARGUMENTS: usize = 4;

/// The input of a report, as its reader would name it to `fix`.
#[derive(Default)]
pub enum Origin {
    /// `fix` can use none of it.
    #[default]
    Other,
    /// This node's files and processes.
    Node,
    /// Traffic of this node that was not recorded. `fix` would make only these edits, which the files alone call for.
    Unrecorded(Vec<Edit>),
    /// The trace that this run has recorded.
    OwnTrace(String),
    /// Traces of any nodes: the arguments that name them, and the file of each recording that is whole in one.
    Traces { arguments: Vec<String>, files: Vec<Option<String>> },
    /// A copy of the files of some nodes.
    Bundle,
    /// The arguments that name manifests, charts or overlays.
    Sources(Vec<String>),
}

/// One line for a shell that makes a whole fix.
pub(super) struct FixCommand {
    pub text: String,
    pub runs_on_node: bool,
    /// Its nodes have different traces, so the reader must put in the name of each.
    pub needs_trace_of_node: bool,
}

impl Origin {
    /// Whether the reader may be on another machine than the node.
    pub(super) fn is_remote(&self) -> bool {
        matches!(self, Self::Other | Self::Traces { .. } | Self::Bundle)
    }

    /// The words with which `report` reads the same traffic again.
    pub(super) fn traces(&self) -> Option<String> {
        match self {
            Self::OwnTrace(path) => Some(path_word(path)),
            Self::Traces { arguments, .. } if arguments.len() > MAX_ARGUMENTS => Some(format!("{ANY_TRACE}...")),
            Self::Traces { arguments, .. } => {
                Some(arguments.iter().map(|path| path_word(path)).collect::<Vec<_>>().join(" "))
            }
            _ => None,
        }
    }

    /// The command that makes this fix on the nodes with these indexes. `flags` say what the user knows of the cluster.
    pub(super) fn fix_command(&self, steps: &Steps, nodes: &[usize], flags: &[String]) -> Option<FixCommand> {
        let flags: String = flags.iter().map(|flag| format!(" {}", shell_word(flag))).collect();
        let mut needs_trace_of_node = false;
        let input = match self {
            Self::Sources(arguments) if !steps.edits.is_empty() => {
                let words: Vec<String> = arguments.iter().map(|word| shell_word(word)).collect();
                let text = format!("proxytrace fix {}{flags} --apply", words.join(" "));
                return Some(FixCommand { text, runs_on_node: false, needs_trace_of_node });
            }
            _ if !steps.is_automatic || steps.edits.is_empty() => return None,
            Self::Other | Self::Sources(_) => return None,
            Self::Unrecorded(edits) if !steps.edits.iter().all(|planned| edits.contains(&planned.edit)) => return None,
            Self::Node | Self::Unrecorded(_) | Self::Bundle => String::new(),
            Self::OwnTrace(path) => format!(" {}", path_word(path)),
            Self::Traces { files, .. } => {
                let paths: Option<Vec<&str>> = nodes.iter().map(|index| files.get(*index)?.as_deref()).collect();
                let paths = distinct(paths?);
                needs_trace_of_node = paths.len() != 1;
                if needs_trace_of_node { format!(" {ANY_TRACE}") } else { format!(" {}", path_word(paths[0])) }
            }
        };
        let text = format!("sudo proxytrace fix{input}{flags} --apply");
        Some(FixCommand { text, runs_on_node: true, needs_trace_of_node })
    }
}

/// One word that no program takes for an option.
fn path_word(path: &str) -> String {
    if path.starts_with('-') { shell_word(&format!("./{path}")) } else { shell_word(path) }
}
