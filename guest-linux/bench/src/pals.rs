//! Registering and calling PALs.

use lull_bench_results::Measurement;
use lull_bench_results::rows::PalStep;
use lull_client::{Lull, MAX_MESSAGE, Pal};

use crate::{Result, Settings, calls, machine};

/// A PAL that answers every call with nothing, since one built with the SDK is larger than 4 KiB.
const SMALLEST_PAL: [u32; 6] = [
    0x52b8_c000, // movz w0, #0xc600, lsl #16
    0x7280_2000, // movk w0, #0x100             `Reply`
    0xd280_0001, // mov x1, #0
    0xd280_0002, // mov x2, #0
    0xd400_0002, // hvc #0
    0x17ff_fffb, // b to the start
];

/// The PAL that lies beside this program.
pub fn register() -> Result<Pal> {
    let image = std::fs::read(std::env::current_exe()?.with_file_name("bench.pal"))?;
    Ok(Lull::new().register(&image)?)
}

pub fn measure(step: PalStep, settings: &Settings) -> Result<Measurement> {
    match step {
        PalStep::Register(size) => {
            let image = image(size);
            one_by_one(settings, || Ok(()), |()| Ok(Lull::new().register(&image)?))
        }
        PalStep::Hash(size) => {
            let (image, mut tee) = (image(size), Lull::new().open("sha256")?);
            let mut hash = |part| tee.call(part).map(drop);
            let warming = if size < MAX_MESSAGE { 0 } else { calls::WARMING_CALLS };
            (0..warming).try_for_each(|_| hash(&image[..MAX_MESSAGE]))?;
            settings.time(1, || Ok(image.chunks(MAX_MESSAGE).try_for_each(&mut hash)?))
        }
        PalStep::Unregister => one_by_one(settings, register, |pal| {
            drop(pal);
            Ok(())
        }),
        PalStep::Call(request) => {
            let mut pal = register()?;
            let count = if request.is_empty() { 100 } else { 2 };
            settings.time(count, || Ok(pal.call(request.as_bytes()).map(drop)?))
        }
    }
}

fn image(size: usize) -> Vec<u8> {
    let code = SMALLEST_PAL.into_iter().flat_map(u32::to_le_bytes);
    code.chain(std::iter::repeat(0xa5)).take(size).collect()
}

/// Times one `operation` for each sample, without what `prepare` does or dropping the result.
fn one_by_one<T, U>(
    settings: &Settings,
    prepare: impl Fn() -> Result<T>,
    operation: impl Fn(T) -> Result<U>,
) -> Result<Measurement> {
    // A slot starts at its first use.
    operation(prepare()?)?;
    let sample = |index| {
        let input = prepare()?;
        machine::pause(index);
        let (_kept, time) = machine::in_window(|| {
            let start = machine::now();
            operation(input).map(|result| (result, machine::now() - start))
        })?;
        Ok(time as f64)
    };
    let samples = (0..settings.samples.get()).map(sample).collect::<Result<_>>()?;
    Ok(Measurement { samples, operations: Some(1), ..Measurement::default() })
}
