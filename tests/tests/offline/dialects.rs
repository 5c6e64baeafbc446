use proxytrace_core::{
    dialect::{Decision, Dialect},
    proxy::Variables,
};
use serde_json::Value;

#[test]
fn every_dialect_agrees_with_every_measurement() {
    let (mut compared, mut wrong) = (0, Vec::new());
    for case in
        include_str!("../../data/dialects.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let variables = Variables::from_pairs(
            case["env"].as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value.as_str().unwrap())),
        );
        let url = case["url"].as_str().unwrap().parse().unwrap();
        for (client, measured) in case["results"].as_object().unwrap() {
            let measured = measured.as_str().unwrap();
            let modelled = match Dialect::named(client).unwrap().decide(&variables, &url) {
                Decision::Proxied { proxy, .. } if measured.contains(':') => format!("proxy:{}", proxy.name()),
                decision => decision.route().name().to_owned(),
            };
            compared += 1;
            if modelled != measured {
                wrong.push(format!("{} {client}: {modelled}, measured {measured}; {} {url}", case["id"], case["env"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(compared, 2400);
}
