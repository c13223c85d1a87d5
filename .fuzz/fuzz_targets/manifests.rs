//! No input makes the manifest reader panic, and whatever it accepts reads back the same as JSON.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match toposync::read_manifests("input.yaml", bytes) {
        Ok(manifests) => {
            for manifest in manifests {
                assert!(manifest.line().is_some_and(|line| line > 0));
                let json = manifest.json().to_string();
                let again = toposync::read_manifests("again.json", json.as_bytes()).unwrap();
                assert_eq!(again.len(), 1);
                assert_eq!(again[0].json(), manifest.json());
            }
        }
        Err(problems) => {
            assert!(problems.iter().all(|problem| problem.to_string().starts_with("input.yaml")));
        }
    }
});
