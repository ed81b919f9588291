//! Compiles the demo's model, and writes its picture and its labels beside it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "demo")]
    demo::build()?;
    Ok(())
}

#[cfg(feature = "demo")]
mod demo {
    use std::{env, error::Error, fs, io::Cursor, path::PathBuf};

    use flexlite::firmware::{Board, Build};

    const MODEL: &str = "../../examples/demo/model.tflite";
    const PICTURE: &[u8] = include_bytes!("../../examples/demo/picture.png");
    /// The model takes pictures of this many pixels a side.
    const SIDE: usize = 48;

    pub fn build() -> Result<(), Box<dyn Error>> {
        println!("cargo::rerun-if-env-changed=FLEXLITE_BOARD");
        let board = env::var("FLEXLITE_BOARD").map_err(|_| "run cargo in a board's folder")?;
        Build::new(MODEL).name("shapes").board(Board::named(&board)?).run();

        let out = PathBuf::from(env::var("OUT_DIR")?);
        let labels = flexlite::ModelFile::new(fs::read(MODEL)?).associated_file("labels.txt")?;
        fs::write(out.join("labels.txt"), labels)?;
        Ok(fs::write(out.join("picture.rgb"), shrunken_picture()?)?)
    }

    /// Each level is the mean of a square of pixels.
    fn shrunken_picture() -> Result<Vec<u8>, png::DecodingError> {
        let mut reader = png::Decoder::new(Cursor::new(PICTURE)).read_info()?;
        let mut levels = vec![0; reader.output_buffer_size().unwrap_or(0)];
        let width = reader.next_frame(&mut levels)?.width as usize;
        let (factor, mut sums) = (width / SIDE, vec![0; SIDE * SIDE * 3]);
        for (at, &level) in levels.iter().enumerate() {
            let (row, column) = (at / 3 / width / factor, at / 3 % width / factor);
            sums[(row * SIDE + column) * 3 + at % 3] += usize::from(level);
        }
        Ok(sums.iter().map(|sum| (sum / (factor * factor)) as u8).collect())
    }
}
