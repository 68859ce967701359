//! How an edit moved the lines of one file.

/// Old lines with their new ones, both strictly rising.
pub struct LineShift(Vec<(u32, u32)>);

impl LineShift {
    /// From each instruction's old and new line. An old line goes where most of its instructions went, and the longest
    /// run of those moves that keeps the lines' order is kept: no edit that leaves the code alone makes the others.
    pub fn of(mut moves: Vec<(u32, u32)>) -> Self {
        moves.sort_unstable();
        let commonest = |of_line: &[(u32, u32)]| {
            let runs = of_line.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0]));
            runs.max_by_key(|&(count, (old, new))| (count, old == new)).map(|(_, moved)| moved)
        };
        let moves: Vec<(u32, u32)> = moves.chunk_by(|a, b| a.0 == b.0).filter_map(commonest).collect();
        // `ends[n]` is the move that ends the lowest rising run of n + 1.
        let (mut ends, mut before) = (Vec::<usize>::new(), Vec::with_capacity(moves.len()));
        for (index, &(old, new)) in moves.iter().enumerate() {
            let length = ends.partition_point(|end| moves[*end].1 < new);
            before.push(length.checked_sub(1).map(|last| ends[last]));
            match ends.get_mut(length) {
                // Where two lines end up as one, the line that stayed is the right one.
                Some(end) if moves[*end].1 == new && old != new => {}
                Some(end) => *end = index,
                None => ends.push(index),
            }
        }
        let kept = std::iter::successors(ends.last().copied(), |index| before[*index]);
        let mut kept: Vec<(u32, u32)> = kept.map(|index| moves[index]).collect();
        kept.reverse();
        Self(kept)
    }

    /// Where an old line is now. One that has no move of its own goes with the nearest above it, or else the first.
    pub fn apply(&self, line: u32) -> Option<u32> {
        let nearest = self.0.get(self.0.partition_point(|(old, _)| *old <= line).saturating_sub(1));
        nearest.map_or(Some(line), |&(old, new)| line.checked_add(new)?.checked_sub(old))
    }
}
