//! Sets a chart's key for the list in the values file that has the proxy, where that file lacks the key.
//!
//! A chart's own defaults stay as they are then, because its next release would undo an edit.

use std::{cmp::Reverse, fs, path::Path, rc::Rc};

use proxytrace_core::{objects::SourceChange, proxy::Purpose, text::distinct};

use super::{new_variable, source_text::SourceText, values};
use crate::{
    objects::{
        folder::{self, Visited},
        render::{CHART_FILE, RenderOptions},
    },
    settings::{
        edit::Splice,
        mention,
        yaml::{self, Node},
    },
};

/// Each is tried by rendering the chart.
const MAX_KEYS: usize = 4;

/// The path of keys to a value.
type KeyPath = Vec<String>;

/// One edit for each key that may be the list's, the likeliest first.
pub fn ways(
    change: &SourceChange,
    options: &RenderOptions,
    open: &mut dyn FnMut(&str) -> Option<Rc<SourceText>>,
) -> Vec<(Rc<SourceText>, Splice)> {
    let Some(folder) = change.rendering.as_ref().map(|rendering| Path::new(&rendering.folder)) else {
        return Vec::new();
    };
    let is_for_list = Purpose::of(&change.name) == Some(Purpose::Exemptions);
    let Some(file) = open(&change.proxy.path).filter(|_| is_for_list && folder.join(CHART_FILE).is_file()) else {
        return Vec::new();
    };
    let is_users =
        |file: &SourceText| options.values.iter().any(|own| fs::canonicalize(own).is_ok_and(|real| real == file.real));
    let Some((root, proxy_key)) = key_of(&file, change.proxy.line, change.proxy.column) else { return Vec::new() };
    let defaults = open(&folder.join("values.yaml").to_string_lossy()).and_then(|defaults| parse(&defaults));
    let old = change.old.as_ref().map_or("", |old| old.variable.value());

    let mut written = String::new();
    let keys = match change.old.as_ref().filter(|_| change.template.is_none()) {
        Some(old) => {
            let Some(source) = open(&old.path).filter(|source| source.real != file.real && !is_users(source)) else {
                return Vec::new();
            };
            let Some((own, key)) = key_of(&source, old.line, old.column) else { return Vec::new() };
            written = at(&own, &key).map(Node::texts).unwrap_or_default().join(",");
            vec![[subchart_of(&source.real, folder), key].concat()]
        }
        None => guessed_keys(&proxy_key, defaults.as_deref(), folder),
    };
    let Some(value) = values::own_list(&written, old, &change.value) else { return Vec::new() };
    // The defaults of a packed chart are not read, so the key may replace what seemed to be the template's.
    let whole = Some(change.value.to_string()).filter(|_| change.template.is_some());
    let mut splices = Vec::new();
    for value in distinct([value].into_iter().chain(whole)) {
        for key in &keys {
            let is_list = defaults.as_deref().and_then(|defaults| at(defaults, key)).is_some_and(Node::is_list);
            splices.extend(set_key(&file, &root, key, &value, is_list));
        }
    }
    splices.into_iter().map(|splice| (file.clone(), splice)).collect()
}

fn parse(file: &SourceText) -> Option<Rc<Node>> {
    yaml::parse(&file.text).ok()?.into_iter().next()
}

fn at<'a>(root: &'a Node, key: &[String]) -> Option<&'a Node> {
    root.at(&key.iter().map(String::as_str).collect::<Vec<_>>())
}

/// The file's document, and the keys of the value at this place. `None` if it lies in an item of a list of maps.
fn key_of(file: &SourceText, line: u32, column: u32) -> Option<(Rc<Node>, KeyPath)> {
    let root = parse(file)?;
    let is_there =
        |node: &Node| node.text().is_some() && node.line == line && (node.column..=node.column + 1).contains(&column);
    let mut keys = keys_where(&root, &|_, node| is_there(node) || node.items().iter().any(|item| is_there(item)));
    let key = keys.pop()?;
    Some((root, key))
}

fn keys_where(map: &Node, is_wanted: &dyn Fn(&str, &Node) -> bool) -> Vec<KeyPath> {
    let mut found = Vec::new();
    for (key, member) in map.members() {
        let own = vec![key.to_owned()];
        found.extend(keys_where(member, is_wanted).into_iter().map(|below| [own.clone(), below].concat()));
        if is_wanted(key, member) {
            found.push(own);
        }
    }
    found
}

/// The keys under which a chart takes the values of the chart within it that has this file.
fn subchart_of(values: &Path, folder: &Path) -> KeyPath {
    let inside = fs::canonicalize(folder)
        .ok()
        .and_then(|root| Some(values.strip_prefix(root).ok()?.to_owned()))
        .unwrap_or_default();
    let names: Vec<String> = inside.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    names.windows(2).filter(|pair| pair[0] == "charts").map(|pair| pair[1].clone()).collect()
}

/// The keys for a list that the chart's defaults or its templates name, and the usual neighbours of the proxy's key.
fn guessed_keys(proxy_key: &[String], defaults: Option<&Node>, folder: &Path) -> Vec<KeyPath> {
    let mut keys =
        defaults.map(|defaults| keys_where(defaults, &|key, _| mention::is_list_name(key))).unwrap_or_default();
    let templates = folder::files(&folder.join("templates"), &mut Visited::default()).unwrap_or_default();
    for text in templates.into_iter().flatten().flat_map(fs::read_to_string) {
        let paths = text
            .split(".Values.")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next());
        let paths = paths.map(|path| path.split('.').map(str::to_owned).collect::<KeyPath>());
        keys.extend(paths.filter(|key| key.last().is_some_and(|last| mention::is_list_name(last))));
    }
    keys.sort_by_key(|key| Reverse(key.iter().zip(proxy_key).take_while(|(own, other)| own == other).count()));
    keys.truncate(MAX_KEYS);
    if let Some((last, above)) = proxy_key.split_last() {
        keys.push([above, &[new_variable::in_style_of(last, "NO_PROXY")]].concat());
    }
    distinct(keys)
}

/// Gives the key this list. The maps above it are added where the file lacks them.
fn set_key(file: &SourceText, root: &Node, key: &[String], value: &str, is_list: bool) -> Option<Splice> {
    let present = (0..=key.len()).rfind(|length| at(root, &key[..*length]).is_some())?;
    let node = at(root, &key[..present])?;
    let written = if is_list {
        serde_json::to_string(&value.split(',').collect::<Vec<_>>())
    } else {
        serde_json::to_string(value)
    }
    .ok()?;
    if present == key.len() {
        // A value that is there, and did not reach the process, is some other program's.
        let (name, _) = at(root, &key[..present - 1])?
            .entries()
            .find(|(_, own)| std::ptr::eq(*own, node))
            .filter(|_| node.is_empty())?;
        let start = file.offset(name.end.line, name.end.column)? + ":".len();
        let rest = file.text[start..file.line_at(start).end].split(" #").next()?;
        let old = if file.is_in_flow(start) { rest.split([',', '}']).next()? } else { rest };
        return Some(Splice { range: start..start + old.trim_end().len(), text: format!(" {written}") });
    }
    let first = node.keys().next()?;
    let start = file.offset(first.line, first.column)?;
    let missing = &key[present..];
    if file.text[..start].trim_end().ends_with('{') {
        let opening: Vec<String> = missing.iter().map(|name| format!("\"{name}\": ")).collect();
        return Some(Splice::insertion(
            start,
            format!("{}{written}{}, ", opening.join("{"), "}".repeat(missing.len() - 1)),
        ));
    }
    let indentation = first.column as usize - 1;
    let lines = missing
        .iter()
        .enumerate()
        .map(|(depth, name)| format!("{}{}{name}:", file.line_end, " ".repeat(indentation + 2 * depth)));
    let end = file.line_at(file.offset(node.last_line(), 1)?).end;
    Some(Splice::insertion(end, format!("{} {written}", lines.collect::<String>())))
}
