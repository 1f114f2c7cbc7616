//! The `.html` format: one page that holds its style, script and data, and needs no network.
//!
//! The page's own files are in `page/`. The modules here choose what it is given to show.

mod data;
mod embed;
mod regions;
mod sites;
mod stacks;
mod timeline;

use std::io::{self, Write};

use crate::Profile;

const TEMPLATE: &str = include_str!("page/page.html");

const STYLE: &str = concat!(
    include_str!("page/uplot/uPlot.min.css"),
    include_str!("page/page.css"),
);

/// The files share one scope, in this order.
const SCRIPT: &str = concat!(
    "\"use strict\";\n/* uPlot\n\n",
    include_str!("page/uplot/LICENSE"),
    "*/\n",
    include_str!("page/uplot/uPlot.iife.min.js"),
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/profile.js"),
    include_str!("page/overview.js"),
    include_str!("page/lanes.js"),
    include_str!("page/plot.js"),
    include_str!("page/timeline.js"),
    include_str!("page/flame.js"),
    include_str!("page/table.js"),
    include_str!("page/details.js"),
    include_str!("page/sites.js"),
    include_str!("page/regions.js"),
    include_str!("page/memory.js"),
    include_str!("page/main.js"),
);

pub(crate) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let data = embed::json(&data::Data::new(profile));
    let mut rest = TEMPLATE;
    for (slot, content) in [
        ("{{style}}", STYLE),
        ("{{data}}", &data),
        ("{{script}}", SCRIPT),
    ] {
        let (before, after) = rest.split_once(slot).expect("page.html has each slot");
        out.write_all(before.as_bytes())?;
        out.write_all(content.as_bytes())?;
        rest = after;
    }
    out.write_all(rest.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{Amount, Frame, Site, Symbol};

    fn page_and_data(profile: &Profile) -> (String, serde_json::Value) {
        let mut page = Vec::new();
        write(profile, &mut page).unwrap();
        let page = String::from_utf8(page).unwrap();
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        let data = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
        (page, data)
    }

    #[test]
    fn a_name_cannot_end_the_script_or_fill_a_slot() {
        let name = "</script><!--<script>{{script}}\"\n";
        let (page, data) = page_and_data(&Profile {
            program: name.into(),
            ..Profile::default()
        });
        assert_eq!(data["program"], name);
        assert_eq!(page.matches("</script").count(), 2);
        assert!(!page.contains("<!--"));
    }

    #[test]
    fn sites_that_do_not_fit_still_count() {
        let mut profile = Profile::default();
        for index in 0..2000 {
            let symbol = Symbol {
                function: format!("app::f{index}{}", "<".repeat(5000)).into(),
                ..Symbol::default()
            };
            profile.frames.push(Frame {
                symbols: vec![symbol],
                ..Frame::default()
            });
            profile.sites.push(Site {
                stack: vec![index],
                allocated: Amount {
                    blocks: 1,
                    bytes: u64::from(index) + 1,
                },
                ..Site::default()
            });
        }
        let (page, data) = page_and_data(&profile);
        let sites = data["sites"].as_array().unwrap();
        let bytes = sites
            .iter()
            .map(|site| site["weights"][0].as_u64().unwrap());
        assert!(page.len() < 10_000_000);
        assert_eq!(bytes.sum::<u64>(), 2000 * 2001 / 2);
        assert_eq!(sites[0]["id"], 1999, "the largest is kept");
        assert_eq!(sites.last().unwrap()["folded"], 2001 - sites.len());
    }
}
