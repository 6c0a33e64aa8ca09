//! Redacts texts for bench/redaction.py: one JSON string a line in, the same out, and then the MB a second.

use std::time::Instant;

use aelf_memory::redact::redact;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut texts = Vec::new();
    for line in std::io::stdin().lines() {
        texts.push(serde_json::from_str::<String>(&line?)?);
    }
    for text in &texts {
        println!("{}", serde_json::json!(redact(text)));
    }
    let started = Instant::now();
    for text in &texts {
        std::hint::black_box(redact(text));
    }
    let bytes: usize = texts.iter().map(String::len).sum();
    println!("{}", bytes as f64 / 1e6 / started.elapsed().as_secs_f64());
    Ok(())
}
