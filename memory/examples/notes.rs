//! A notebook with recall by meaning: `cargo run --example notes -- FOLDER CACHE "a note or a question?"`
//!
//! CACHE is the folder that `aelf setup` fetched the model into.

use std::path::Path;

use aelf_memory::Memories;
use aelf_memory::embed::ModelFiles;

fn main() -> anyhow::Result<()> {
    let [_, folder, cache, text] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("give a folder for the store, aelf's cache folder, and a note or a question");
    };
    let file = |name: &str| Path::new(cache).join(name);
    let memories = Memories::open(folder)?.with_model(&ModelFiles {
        runtime: file(&format!(
            "onnxruntime-1.23.2/libonnxruntime.{}",
            std::env::consts::DLL_EXTENSION
        )),
        model: file("all-MiniLM-L6-v2/model_quantized.onnx"),
        tokenizer: file("all-MiniLM-L6-v2/tokenizer.json"),
    })?;
    if text.ends_with('?') {
        memories.search("notes", text, 3)?.iter().for_each(|memory| println!("{}", memory.text));
    } else {
        println!("Kept as {}.", memories.add("notes", text)?.short_id());
    }
    Ok(())
}
