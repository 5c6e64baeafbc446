//! `--format html`, in a real browser.

use proxytrace_lab::{canary, repository};
use serde_json::{Value, json};

use crate::running::Folder;

/// The browser gets a network of its own, with no route out.
const BROWSER: &str = "HOME=$PWD unshare --map-root-user --net chromium --headless --no-sandbox --disable-gpu \
    --allow-file-access-from-files --user-data-dir=$PWD/profile";
const DARK: &str = "--blink-settings=preferredColorScheme=0";

/// What the browser makes of `page.html`, at a phone's width and at a laptop's.
fn examine(folder: &Folder, flags: &str) -> Vec<Value> {
    let frames = [320, 1200].map(|width| format!("<iframe src=page.html width={width} height=600></iframe>")).concat();
    folder.write("outer.html", format!("<script>{}</script><body>{frames}</body>", include_str!("page.js")));
    let output = folder.run(&format!("{BROWSER} {flags} --dump-dom outer.html"));
    let body = output.stdout.rsplit("<body>").next().unwrap().split("</body>").next().unwrap();
    let json = percent_encoding::percent_decode_str(body).decode_utf8_lossy();
    let views: Vec<Value> = serde_json::from_str(&json).unwrap_or_else(|_| panic!("{output:?}"));
    for view in &views {
        let faults = json!([view["overflow"], view["loaded"], view["active"], view["dead_links"]]);
        assert_eq!((&view["first"], faults), (&json!("verdict"), json!([0, 0, 0, 0])));
        assert!(view["contrast"].as_f64().unwrap() >= 4.5, "{}", view["contrast"]);
        assert_eq!(view["is_dark"], flags == DARK);
    }
    views
}

#[test]
fn a_real_clusters_page_reads_in_light_in_dark_and_in_print() {
    let folder = Folder::new();
    folder.run(&format!(
        "proxytrace report '{}' --format html -o page.html",
        repository().join("examples/webhook.jsonl.gz").display()
    ));
    for flags in ["", DARK] {
        let view = &examine(&folder, flags)[0];
        assert_eq!(view["sections"].as_array().unwrap()[..4], ["ways", "timeline", "fix", "findings"]);
        let text = view["text"].as_str().unwrap();
        assert!(text.contains("kube-apiserver.yaml:48") && text.contains("48 +NO_PROXY=localhost"), "{text}");
    }
    let printed = folder.run(&format!("{BROWSER} --print-to-pdf=page.pdf page.html; grep -ac '/Type /Page$' page.pdf"));
    assert!((1..=4).contains(&printed.stdout.trim().parse::<u32>().unwrap()), "{printed:?}");
}

#[test]
fn traced_text_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)></pre></title><script>a</script>";
    let trace = crate::traces::sample()
        .replace("node1", MARKUP)
        .replace("kube-apiserver.yaml", &format!("{MARKUP}.yaml"))
        .replace(r#""name":"kubectl""#, &format!(r#""name":"{MARKUP}\u202e""#));
    let folder = Folder::new();
    folder.write("trace", trace);
    let page = folder.run("proxytrace report trace --format html | tee page.html").stdout;
    assert!(!page.contains("<img") && !page.contains('\u{202e}'));
    assert!(examine(&folder, "")[0]["text"].as_str().unwrap().contains(MARKUP));
    assert_eq!(canary::leak(&page), None);
}

#[test]
fn a_thousand_nodes_have_a_grid_that_names_each_and_stays_small() {
    let folder = Folder::new();
    let script = format!(
        r#"mkdir traces
        for copy in $(seq 25); do
            zcat '{}' | awk -v copy=$copy '/"type":"header"/ {{n++; sub(/"node":"/, "&c" copy "-")}} {{print >"traces/" copy "-" n ".jsonl"}}'
        done
        proxytrace report traces --format html -o page.html || wc -c <page.html"#,
        repository().join("tests/data/fleet/fleet.jsonl.gz").display()
    );
    assert!(folder.run(&script).stdout.trim().parse::<u32>().unwrap() < 5 << 20);
    let view = &examine(&folder, "")[0];
    assert!(view["sections"].as_array().unwrap().contains(&json!("fleet")));
    let text = view["text"].as_str().unwrap();
    assert!((1..=25).all(|copy| text.contains(&format!("c{copy}-w33")) && text.contains(&format!("c{copy}-w21"))));
}

#[test]
fn the_verdict_says_found_only_of_a_fault_that_was_seen() {
    let heading = |traces: &str| {
        let root = repository().display().to_string();
        Folder::new()
            .run(&format!("cd '{root}'; proxytrace report {traces} --format html | grep -o '<h1>[^<]*'"))
            .stdout
    };
    let predicted = "tests/data/fleet/fleet.jsonl.gz";
    let innocent =
        "tests/data/scenarios/failures-a_local_firewall_drops_calico_on_microk8s_and_the_proxy_is_innocent-1.jsonl.gz";
    assert_eq!(heading(innocent), "<h1>Something failed, and the proxy is innocent\n");
    assert_eq!(heading(&format!("{predicted} {innocent}")), "<h1>A proxy fault is predicted\n");
    assert_eq!(heading(&format!("{predicted} examples/webhook.jsonl.gz")), "<h1>A proxy fault was found\n");
}

#[test]
fn a_list_has_no_page() {
    let folder = Folder::new();
    folder.refuses("proxytrace report --hosts --format html a", "the page shows findings");
    folder.refuses("proxytrace audit --root . --list --format html", "a list has no findings");
}
