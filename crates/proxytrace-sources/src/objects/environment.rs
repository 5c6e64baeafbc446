//! Works out a container's proxy variables from the input's objects, and shows of a Secret only what is plainly one.

use foldhash::HashMap;
use jiff::Timestamp;
use proxytrace_core::{
    event::{Assignment, Mutability, Problem, Reference, Syntax},
    objects::{Generated, JavaVariable},
    proxy::{LISTS, PROXIES, Purpose, Tool, Variable, spelling, value::HIDDEN_PIECE},
    text::distinct,
};

use super::{
    document::{Position, ValueId, WrittenValue},
    secrets, shapes,
    stores::{Store, Stores},
    workloads::{Container, EnvValue, ImportedObject, ValueOrigin, Workload, display_name, is_proxy_option},
};
use crate::settings::{
    java,
    manifest::container::{
        self, Definition, KeySource,
        expansion::{self, Expanded},
    },
};

/// These are often set beside the others, and carry nothing of a cluster.
const HARMLESS: [&str; 2] = ["FTP_PROXY", "ftp_proxy"];
/// Past this many look-ups for one container, a value is unknown.
const MAX_LOOKUPS: usize = 256;

/// What is known of one container's proxy variables.
#[derive(Default)]
pub struct Environment {
    /// Empty unless the container has a proxy, or may have one.
    pub lines: Vec<Assignment>,
    /// The variables that are changed in another object, where no line can be.
    pub references: Vec<Reference>,
    /// The objects that are not in the input, and may give a proxy to a container that has none.
    pub unknown_objects: Vec<String>,
    /// The container has a list, and says nothing of a proxy.
    pub expects_proxy: bool,
    /// The values that the container gets, or that it overrides.
    pub judged: Vec<ValueId>,
    pub problems: Vec<Problem>,
    /// The variables whose values a template has written.
    pub generated: Vec<Generated>,
    /// The variables whose values a YAML alias repeats.
    pub aliased: Vec<&'static str>,
    /// For each variable that comes from a ConfigMap, when its key was last written.
    pub written: Vec<(&'static str, Timestamp)>,
    pub java_variable: Option<JavaVariable>,
}

/// Masks and stores each value once. Thousands of workloads may have one list of thousands of hosts.
#[derive(Default)]
pub struct KnownVariables {
    variables: HashMap<(&'static str, String), Option<Variable>>,
    /// The known part of each list.
    lists: HashMap<(String, bool), Expanded>,
    /// Whether each list of a Secret may be shown.
    secret_lists: HashMap<ValueId, bool>,
}

/// One variable's value, and where it is from.
struct Value<'a> {
    expanded: Expanded,
    position: &'a Position,
    source: Option<ObjectKey<'a>>,
}

/// A key of an object with a name such as `configmap/proxy`.
type ObjectKey<'a> = KeySource<'a, &'a str>;

/// One text that holds options of a JVM.
struct JavaOptions<'a> {
    value: Value<'a>,
    /// The values that it is made of.
    parts: Vec<ValueId>,
    precedence: u8,
}

/// One of Java's proxy properties, and where it is from.
struct JavaKey<'a> {
    key: Variable,
    position: &'a Position,
    source: Option<ObjectKey<'a>>,
}

fn is_secret(source: ObjectKey) -> bool {
    source.object.starts_with("secret/")
}

struct Resolver<'a> {
    workload: &'a Workload,
    container: &'a Container,
    stores: &'a Stores,
    lookups: usize,
    known: &'a mut KnownVariables,
    /// While it is set, a Secret's value is taken only if it plainly serves this purpose.
    purpose: Option<Purpose>,
    /// The pieces that the variable being resolved has from Secrets.
    from_secrets: Vec<FromSecret<'a>>,
    environment: Environment,
}

struct FromSecret<'a> {
    source: ObjectKey<'a>,
    position: &'a Position,
    is_withheld: bool,
}

pub fn resolve(workload: &Workload, container: &Container, stores: &Stores, known: &mut KnownVariables) -> Environment {
    let mut resolver = Resolver {
        workload,
        container,
        stores,
        lookups: 0,
        known,
        purpose: None,
        from_secrets: Vec::new(),
        environment: Environment { judged: container.parts.clone(), ..Environment::default() },
    };
    resolver.account_for_variables();
    let values = resolver.values();
    let keys = resolver.java_keys();
    let Resolver { mut environment, known, .. } = resolver;
    if let Some(position) = &container.changes_list
        && !values.is_empty()
    {
        let reason = format!("the command of {} removes or changes NO_PROXY, and is not judged", container.name);
        environment.problems.push(position.problem(reason));
    }
    for (name, value) in &values {
        let variable = known.variables.entry((name, value.expanded.text.clone()));
        let variable = variable.or_insert_with(|| Variable::new(name, &value.expanded.text));
        environment.lines.extend(variable.clone().map(|variable| line(workload, container, variable, value)));
        if let Some(source) = value.source
            && (value.position.is_live() || is_secret(source))
        {
            environment.references.push(reference(name, source.object, source.key));
        }
    }
    environment.references.extend(places_for_missing_lists(&values));
    for JavaKey { key, position, source } in &keys {
        let source = source.filter(|_| position.is_live());
        environment.references.extend(source.map(|source| reference(key.name(), source.object, source.key)));
    }
    let store = |object: &str| stores.find(&workload.namespace, object, &workload.input);
    for reference in &mut environment.references {
        let Some(store) = store(&reference.object).filter(|_| workload.position.is_live()) else { continue };
        reference.managed_by.clone_from(&store.managed_by);
        reference.mutability = Some(Mutability::of(store.is_immutable));
    }
    for (name, value) in &values {
        let written = value.source.and_then(|source| store(source.object)?.written.get(source.key));
        environment.written.extend(written.map(|time| (*name, *time)));
        environment.generated.extend(generated(name, value.position));
        if value.position.is_aliased {
            environment.aliased.push(name);
        }
    }
    for JavaKey { key, position, .. } in keys {
        environment.generated.extend(generated(key.name(), position));
        let value = Value { expanded: Expanded::known(""), position, source: None };
        environment.lines.push(Assignment { syntax: Syntax::JavaOption, ..line(workload, container, key, &value) });
    }
    environment.lines.extend_from_slice(&container.lines);
    environment
}

fn generated(variable: &str, position: &Position) -> Option<Generated> {
    let template = position.template.as_ref()?;
    Some(Generated {
        variable: variable.to_owned(),
        template: template.path.to_string(),
        package: template.package.clone(),
    })
}

/// The keys to add for the spellings of the list that are not set, where an imported object would pass them on.
fn places_for_missing_lists(values: &[(&'static str, Value)]) -> Vec<Reference> {
    let value_of = |wanted: &str| values.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    if let Some(neighbour) = container::neighbour_of_missing_list(|name| value_of(name).is_some())
        && let Some(source) = value_of(neighbour).and_then(|value| value.source)
        && source.passes_new_keys_on(neighbour)
    {
        let missing = LISTS.into_iter().filter(|list| value_of(list).is_none());
        return missing.map(|list| reference(list, source.object, list)).collect();
    }
    Vec::new()
}

fn reference(variable: &str, object: &str, key: &str) -> Reference {
    Reference { variable: variable.to_owned(), object: object.to_owned(), key: key.to_owned(), ..Reference::default() }
}

fn line(workload: &Workload, container: &Container, variable: Variable, value: &Value) -> Assignment {
    // A password that is not known changes no route.
    let has_address = variable.purpose() == Purpose::Proxy && variable.url().is_some_and(|url| url.flaws.is_empty());
    Assignment {
        path: value.position.path.to_string(),
        line: value.position.line,
        column: value.position.column,
        syntax: if workload.is_env_file() { Syntax::EnvironmentFile } else { Syntax::Manifest },
        modified: 0,
        dropped: container.dropped.map(str::to_owned),
        cancelled: false,
        uncertain: !value.expanded.is_certain && !has_address,
        derived: false,
        variable,
    }
}

impl<'a> Resolver<'a> {
    /// Marks each definition of a proxy variable as judged, also one that a later one overrides.
    fn account_for_variables(&mut self) {
        let spec = &self.container.spec;
        for name in PROXIES.into_iter().chain(LISTS).chain(HARMLESS) {
            for definition in spec.definitions(name) {
                let text = match definition {
                    Definition::Import { object, key } => self.stored_text(&object.name, key),
                    Definition::Env { value, .. } => {
                        self.environment.judged.push(value.name_id);
                        match &value.origin {
                            ValueOrigin::Literal(text) => Some(text),
                            ValueOrigin::Key { object, key, .. } => self.stored_text(object, key),
                        }
                    }
                };
                self.environment.judged.extend(text.map(|text| text.id));
            }
        }
    }

    /// The value of each proxy variable that is set. Without a proxy, there are none.
    fn values(&mut self) -> Vec<(&'static str, Value<'a>)> {
        let mut values = Vec::new();
        for name in PROXIES {
            values.extend(self.known_value(name).map(|value| (name, value)));
        }
        if values.iter().all(|(_, value)| value.expanded.text.is_empty()) {
            let lists = LISTS.map(|name| self.final_value(name));
            self.environment.expects_proxy = values.is_empty() && lists.iter().any(Option::is_some);
            self.environment.unknown_objects =
                self.unknown_imports("HTTPS_PROXY").iter().map(|import| import.name.clone()).collect();
            return Vec::new();
        }
        for name in LISTS {
            values.extend(self.known_value(name).map(|value| (name, value)));
        }
        // An object that is not known may hold a list, unless `env` or a later object has the last word.
        let is_set_in_env = self.container.spec.env.iter().any(|item| LISTS.contains(&item.name.as_str()));
        if let Some(import) = self.unknown_imports("NO_PROXY").first()
            && !is_set_in_env
            && !self.is_overruled(import)
        {
            values.retain(|(name, _)| !LISTS.contains(name));
            values.push((LISTS[0], Value { expanded: Expanded::unknown(), position: &import.position, source: None }));
        }
        values
    }

    /// Each text that gives the container's JVM options, the weakest first.
    fn java_options(&mut self) -> Vec<JavaOptions<'a>> {
        let own =
            self.container.spec.env.iter().map(|item| item.name.as_str()).filter(|name| java::holds_options(name));
        let mut names = distinct(java::USUAL_VARIABLES.into_iter().chain(own));
        names.sort_by_key(|name| java::precedence(name));
        let mut all = Vec::new();
        let mut holders = Vec::new();
        for name in names {
            let earlier = std::mem::take(&mut self.environment.judged);
            let value = self.final_value(name).filter(|value| !value.source.is_some_and(is_secret));
            let parts = std::mem::replace(&mut self.environment.judged, earlier);
            let Some(value) = value else { continue };
            let is_own = value.source.is_none() && value.expanded.is_certain;
            if value.expanded.text.contains("proxyHost") {
                holders.push(java::plain_variable(name, &value.expanded.text).filter(|_| is_own));
            }
            all.push(JavaOptions { value, parts, precedence: java::precedence(name) });
        }
        // Options in several places could override a change to one.
        let with_keys = all.iter().filter(|options| spelling::has_proxy_word(&options.value.expanded.text)).count();
        if with_keys == 1 && self.container.java_options.is_empty() {
            self.environment.java_variable = holders.pop().flatten();
        }
        for word in &self.container.java_options {
            let value = Value { expanded: word.value.clone(), position: &word.position, source: None };
            all.push(JavaOptions { value, parts: vec![word.id], precedence: java::precedence("") });
        }
        all.sort_by_key(|options| options.precedence);
        all
    }

    /// The keys that the container's options give a JVM. Options that are not known give none.
    fn java_keys(&mut self) -> Vec<JavaKey<'a>> {
        let sources = self.java_options();
        let options: Vec<Vec<String>> = sources.iter().map(|source| java::words(&source.value.expanded.text)).collect();
        let all = options.concat();
        let is_unknown = |option: &String| option.to_ascii_lowercase().contains("proxyhost") && option.contains('$');
        let keys = java::keys(&all);
        if all.iter().any(is_unknown) || !keys.has_proxy() {
            return Vec::new();
        }
        let mut placed = Vec::new();
        for key in keys.iter() {
            let start = format!("-D{}=", key.name());
            if let Some(index) = options.iter().rposition(|words| words.iter().any(|word| word.starts_with(&start))) {
                let Value { position, source, .. } = sources[index].value;
                placed.push(JavaKey { key: key.clone(), position, source });
            }
        }
        let misspelt = spelling::misspelt_properties(&all);
        for (words, source) in options.iter().zip(&sources) {
            if words.iter().any(|word| is_proxy_option(word)) {
                self.environment.judged.extend(&source.parts);
            }
            for name in misspelt.iter().filter(|name| words.iter().any(|word| word.contains(*name))) {
                let meant = spelling::meant_key(Tool::Java, name).unwrap_or_default();
                self.environment.problems.push(source.value.position.problem(spelling::misspelling(name, meant)));
            }
        }
        placed
    }

    /// The variable's last value, as far as it is understood and may be shown.
    fn known_value(&mut self, name: &str) -> Option<Value<'a>> {
        let purpose = Purpose::of(name)?;
        let mut value = self.value_without_secrets(name, purpose)?;
        if value.position.is_live() {
            if purpose == Purpose::Proxy && value.expanded.text.contains(HIDDEN_PIECE) {
                value.expanded.text = shapes::with_known_login(&value.expanded.text);
            }
            return Some(value);
        }
        if purpose == Purpose::Exemptions {
            let list = self.known.lists.entry((value.expanded.text.clone(), value.expanded.is_certain));
            value.expanded = list.or_insert_with(|| shapes::known_part_of_list(&value.expanded)).clone();
            return Some(value);
        }
        value.expanded.text = shapes::with_known_login(&value.expanded.text);
        if !shapes::is_meant_as_url(&value.expanded.text) {
            let reason = format!("its {name} is no URL: if a tool fills it in, give that tool's output");
            self.environment.problems.push(value.position.problem(reason));
            value.expanded = Expanded::unknown();
        }
        Some(value)
    }

    /// The variable's last value. A piece from a Secret that may not be shown is unknown in it, and is a problem.
    fn value_without_secrets(&mut self, name: &str, purpose: Purpose) -> Option<Value<'a>> {
        self.purpose = Some(purpose);
        let value = self.final_value(name);
        self.purpose = None;
        let from_secrets = std::mem::take(&mut self.from_secrets);
        let mut value = value?;
        let withheld = from_secrets.iter().find(|secret| secret.is_withheld);
        let Some(secret) = withheld.or(from_secrets.first()) else { return Some(value) };
        if purpose == Purpose::Exemptions && !secret.is_withheld {
            return Some(value);
        }
        if purpose == Purpose::Proxy {
            let text = &value.expanded.text;
            if !secret.is_withheld && secrets::is_url(text) {
                return Some(value);
            }
            // A login may be anything, because it is masked.
            let has_own_address = text.rsplit_once('@').is_some_and(|(_, address)| !address.contains('$'));
            if has_own_address && secrets::is_url(text) {
                return self.final_value(name);
            }
            value.expanded = Expanded::unknown();
        }
        let KeySource { object, key, .. } = secret.source;
        let expected = if purpose == Purpose::Proxy { "proxy's URL" } else { "list of hosts" };
        let reason = format!("{name} takes the key {} of {object}, which looks like no {expected}", display_name(key));
        self.environment.problems.push(secret.position.problem(reason + ", and is not shown"));
        Some(value)
    }

    fn store(&self, object: &str) -> Option<&'a Store> {
        self.stores.find(&self.workload.namespace, object, &self.workload.input)
    }

    fn stored_text(&self, object: &str, key: &str) -> Option<&'a WrittenValue> {
        self.store(object)?.values.get(key)
    }

    /// The objects of `envFrom` that could set the variable and are not in the input, the winner first.
    fn unknown_imports(&self, name: &str) -> Vec<&'a ImportedObject> {
        let objects = self.container.spec.imports_of(name).map(|(object, _)| object);
        objects.filter(|object| self.store(&object.name).is_none()).collect()
    }

    /// Whether an object that is imported after this one sets a list.
    fn is_overruled(&self, unknown: &ImportedObject) -> bool {
        let imports = self.container.spec.imports.iter().rev();
        let mut later = imports.take_while(|import| !std::ptr::eq(&import.object, unknown));
        later.any(|import| {
            let mut keys = LISTS.iter().filter_map(|name| import.key_for(name));
            keys.any(|key| self.stored_text(&import.object.name, key).is_some())
        })
    }

    /// Marks the text as judged, and gives its value. That is unknown if it is from a Secret and may not be shown.
    fn use_text(&mut self, text: &'a WrittenValue, source: Option<ObjectKey<'a>>) -> Value<'a> {
        self.environment.judged.push(text.id);
        let mut value = Value { expanded: text.value.clone(), position: &text.position, source };
        let (Some(source), Some(purpose)) = (source, self.purpose) else { return value };
        if !is_secret(source) || ["", HIDDEN_PIECE].contains(&text.value.text.as_str()) {
            return value;
        }
        let may_be_shown = || secrets::may_be_shown(&text.value.text, purpose);
        let is_withheld = match purpose {
            Purpose::Exemptions => !*self.known.secret_lists.entry(text.id).or_insert_with(may_be_shown),
            _ => !may_be_shown(),
        };
        if is_withheld {
            value.expanded = Expanded::unknown();
        }
        self.from_secrets.push(FromSecret { source, position: &text.position, is_withheld });
        value
    }

    fn final_value(&mut self, name: &str) -> Option<Value<'a>> {
        self.value_before(name, self.container.spec.env.len())
    }

    /// The value that the variable has before the item of `env` at the index `end`.
    fn value_before(&mut self, name: &str, end: usize) -> Option<Value<'a>> {
        let spec = &self.container.spec;
        spec.definitions_before(name, end).find_map(|definition| match definition {
            Definition::Env { index, value } => self.value_of_item(value, index),
            Definition::Import { object, key } => {
                let (key, text) = self.store(&object.name)?.values.get_key_value(key)?;
                Some(self.use_text(text, Some(KeySource { object: &object.name, key, is_imported: true })))
            }
        })
    }

    /// The value that the item of `env` at this index gives. `None` if it leaves the variable as it was.
    fn value_of_item(&mut self, item: &'a EnvValue, index: usize) -> Option<Value<'a>> {
        self.environment.judged.push(item.name_id);
        match &item.origin {
            ValueOrigin::Literal(text) => {
                let value = self.use_text(text, None);
                let expanded = expansion::expand(&value.expanded, |name| self.earlier_value(name, index));
                Some(Value { expanded, ..value })
            }
            ValueOrigin::Key { object, key, is_optional, position } => {
                let source = Some(KeySource { object: object.as_str(), key, is_imported: false });
                if let Some(store) = self.store(object) {
                    if let Some(text) = store.values.get(key) {
                        return Some(self.use_text(text, source));
                    }
                    if *is_optional {
                        return None;
                    }
                    let container = &self.container.name;
                    let reason = format!("{object} has no key {}, so {container} would not start", display_name(key));
                    self.environment.problems.push(position.problem(reason));
                }
                Some(Value { expanded: Expanded::unknown(), position, source })
            }
        }
    }

    /// What `$(NAME)` stands for in the item of `env` at this index.
    fn earlier_value(&mut self, name: &str, index: usize) -> Option<Expanded> {
        self.lookups += 1;
        if self.lookups > MAX_LOOKUPS {
            return Some(Expanded::unknown());
        }
        if let Some(value) = self.value_before(name, index) {
            return Some(value.expanded);
        }
        // An env file's reader has an environment of its own.
        let may_be_set = self.workload.is_env_file() || !self.unknown_imports(name).is_empty();
        if may_be_set { Some(Expanded::unknown()) } else { None }
    }
}
