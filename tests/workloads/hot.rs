// Spends its time in hot::main -> hot::Mixer<T>::stir.
struct Mixer<T>(T);

impl<T: Copy + Into<u64>> Mixer<T> {
    #[inline(never)]
    fn stir(&self, turns: u64) -> u64 {
        (0..turns).fold(self.0.into(), |state, turn| (state ^ turn).wrapping_mul(31).rotate_left(7))
    }
}

fn main() {
    let count = std::env::args().count();
    println!("{}", Mixer(count as u32).stir(200_000_000 * count as u64));
}
