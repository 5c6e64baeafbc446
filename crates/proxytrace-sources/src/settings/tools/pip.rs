//! Parses the system's and a user's `pip.conf`, as pip does. A virtual environment's own file is not read.
//!
//! ```text
//! [global]
//! proxy = http://proxy.example:3128
//! ```

use proxytrace_core::{catalog::trust_redirects::PIP_COMMAND_CERT, event::Syntax, proxy::Tool, trust::Runtime};

use super::{ini, parser::ToolParser};
use crate::settings::SettingsBuilder;

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Pip, read };

fn read(builder: &mut SettingsBuilder, home: &str) {
    let paths = [
        "/etc/xdg/pip/pip.conf".to_owned(),
        "/etc/pip.conf".to_owned(),
        format!("{home}/.pip/pip.conf"),
        format!("{home}/.config/pip/pip.conf"),
    ];
    let mut files = Vec::new();
    for path in paths {
        let Some(file) = builder.read(&path) else { continue };
        files.push((ini::read(builder, &file, &file.text, &['=', ':']), file));
    }
    // The command's section wins, whichever file has it. The command is taken to be `install`.
    for name in ["global", "install"] {
        for (sections, file) in &files {
            let own = sections.iter().filter(|section| section.name == name);
            for found in own.clone().flat_map(|section| &section.entries) {
                builder.add_trust_key(file, Syntax::KeyValue, Runtime::Pip, &found.name, found);
                builder.note_misspelt_key(file, found, &["proxy"]);
            }
            for found in own.filter_map(|section| section.get("proxy")) {
                builder.add_key(file, Syntax::KeyValue, Tool::Pip, None, found.clone());
            }
        }
    }
    let sections = || files.iter().flat_map(|(sections, file)| sections.iter().map(move |section| (section, file)));
    let mut global =
        sections().filter(|(section, _)| section.name == "global").filter_map(|(section, _)| section.get("cert"));
    let for_all = global.next_back().map(|found| &found.value);
    for (section, file) in sections().filter(|(section, _)| section.name != "global") {
        if let Some(found) = section.get("cert").filter(|found| Some(&found.value) != for_all) {
            builder.add_trust_key(file, Syntax::KeyValue, Runtime::Pip, PIP_COMMAND_CERT, found);
        }
    }
}
