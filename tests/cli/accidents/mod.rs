//! Ordinary accidents, none of which may delete or overwrite anything, beside the ordinary work
//! that has to stay unattended.

mod cascades;
mod hooks;
mod moves;
mod replacements;
mod sources;
mod values;

use crate::harness::World;
use crate::harness::objects::config_map;

fn config_maps(prefix: &str, number: usize) -> String {
    let maps: Vec<_> = (0..number).map(|n| config_map(&format!("{prefix}{n}"), "")).collect();
    maps.join("\n---\n")
}

impl World {
    fn write(&self, file: &str, content: &str) {
        self.repository.write(file, self.fill(content));
    }

    #[track_caller]
    fn assert_nothing_deleted(&self) {
        assert_eq!(
            Vec::from_iter(
                self.deletes()
                    .into_iter()
                    .map(|it| it.uri)
                    .filter(|uri| !uri.contains("/toposync"))
            ),
            [""; 0]
        );
    }
}
