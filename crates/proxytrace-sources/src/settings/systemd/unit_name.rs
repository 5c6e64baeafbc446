//! What systemd derives from a unit's name: its template, the folders of its drop-ins, and the specifiers in a path.

/// `a@.service` of `a@b.service`.
pub fn template_of(unit: &str) -> Option<String> {
    let (prefix, instance) = stem(unit).split_once('@')?;
    if instance.is_empty() { None } else { Some(format!("{prefix}@.service")) }
}

/// `a-b.service` also takes the drop-ins of `a-.service` and of `service`, and an instance those of its template.
pub fn drop_in_names(unit: &str) -> Vec<String> {
    let mut names = vec![unit.to_owned()];
    names.extend(template_of(unit));
    let prefix = unit.split('@').next().unwrap_or(unit);
    names.extend(prefix.rmatch_indices('-').map(|(dash, _)| format!("{}.service", &prefix[..=dash])));
    names.push("service".to_owned());
    names
}

/// Fills in specifiers such as `%i`. `None` if the path has one whose value only systemd knows.
pub fn expand_path(path: &str, unit: &str) -> Option<String> {
    let (prefix, instance) = stem(unit).split_once('@').unwrap_or((stem(unit), ""));
    let mut expanded = String::new();
    let mut rest = path;
    while let Some((before, after)) = rest.split_once('%') {
        expanded += before;
        expanded += &match after.chars().next()? {
            'n' => unit.to_owned(),
            'N' => stem(unit).to_owned(),
            'p' => prefix.to_owned(),
            'i' => instance.to_owned(),
            'I' if !instance.contains('\\') => instance.replace('-', "/"),
            'E' => "/etc".to_owned(),
            'S' => "/var/lib".to_owned(),
            't' => "/run".to_owned(),
            'h' => "/root".to_owned(),
            '%' => "%".to_owned(),
            _ => return None,
        };
        rest = &after[1..];
    }
    Some(expanded + rest)
}

pub fn stem(unit: &str) -> &str {
    unit.trim_end_matches(".service")
}
