use super::*;

/// Narrow nodes make a deep tree out of few items.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Plain(f64, [u8; 4]);

impl Item for Plain {
    const WIDTH: usize = 16;

    fn score(&self) -> f64 {
        self.0
    }

    fn member(&self) -> &[u8] {
        &self.1
    }

    fn prefetch(&self) {}
}

/// Returns the node's first item, item count and height.
fn check_node<T: Item>(node: &Node<T>) -> (Option<T>, usize, usize) {
    assert!(!node.is_overfull());
    let branch = match node {
        Node::Leaf(items) => return (items.first().copied(), items.len(), 0),
        Node::Branch(branch) => branch,
    };
    assert!(branch.children.len() > 1 && !branch.children.iter().any(Node::is_underfull));
    let below: Vec<_> = branch.children.iter().map(check_node).collect();
    let (first, _, height) = below[0];
    assert!(branch.firsts.iter().all(|(score, item)| *score == item.score()));
    assert_eq!((branch.firsts.len(), branch.counts.len()), (below.len(), below.len()));
    let noted = branch.firsts.iter().zip(&branch.counts);
    assert!(noted.map(|(first, count)| (Some(first.1), *count, height)).eq(below));
    (first, branch.counts.iter().sum(), height + 1)
}

impl<T: Item> Tree<T> {
    /// Asserts every invariant, and returns the number of items.
    pub fn check(&self) -> usize {
        let (_, len, _) = check_node(&self.root);
        let entries =
            self.range(0..len, Order::Ascending).map(|item| (item.score(), item.member()));
        assert!(entries.is_sorted_by(|low, high| low < high));
        len
    }
}

fn ascending(len: u32) -> Vec<Plain> {
    (0..len).map(|index| Plain(f64::from(index / 3), index.to_be_bytes())).collect()
}

fn assert_reads_match(tree: &Tree<Plain>, model: &[Plain], rng: &mut fastrand::Rng) {
    let Some(rank) = rng.choice(0..model.len()) else { return };
    let item = model[rank];
    assert_eq!((tree.rank(item), *tree.at(rank)), (rank, item));
    let below = model.partition_point(|other| other.0 < item.0);
    assert_eq!(tree.partition_point(|score, _| score < item.0), below);
    let ranks = rank..model.len().min(rank + rng.usize(..40));
    assert!(tree.range(ranks.clone(), Order::Ascending).eq(&model[ranks.clone()]));
    assert!(tree.range(ranks.clone(), Order::Descending).eq(model[ranks].iter().rev()));
}

#[test]
fn behaves_like_a_sorted_vector() {
    for (seed, scores) in [(1, 1), (2, 20), (3, u32::MAX)] {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut tree, mut model) = (Tree::default(), Vec::new());
        let mut tallest = 0;
        for step in 0..12_000_u32 {
            let (growing, rank) = (step % 6000 < 4000, rng.usize(..model.len().max(1)));
            if model.is_empty() || rng.u8(..10) < if growing { 9 } else { 3 } {
                let member = step.wrapping_mul(0x9e37_79b9).to_be_bytes();
                let item = Plain(rng.u32(..scores).into(), member);
                model.insert(model.partition_point(|other| *other < item), item);
                tree.insert(item);
            } else if growing || rng.u8(..50) > 0 {
                tree.remove(model.remove(rank));
            } else {
                let ranks = rank..model.len().min(rank + rng.usize(..600));
                let mut removed = Vec::new();
                tree.remove_range(ranks.clone(), |item| removed.push(item));
                assert!(model.drain(ranks).eq(removed));
                assert_eq!(tree.check(), model.len());
            }
            assert_reads_match(&tree, &model, &mut rng);
            if step % 250 == 0 {
                assert_eq!(tree.check(), model.len());
                tallest = tallest.max(check_node(&tree.root).2);
            }
        }
        assert!(tallest >= 3);
    }
}

#[test]
fn builds_and_empties_at_every_size() {
    for len in (0..300).chain([1023, 1024, 1025, 9000]) {
        let items = ascending(len);
        let mut tree = Tree::from_sorted(&items);
        assert_eq!(tree.check(), items.len());
        assert!(tree.range(0..items.len(), Order::Ascending).eq(&items));
        tree.remove_range(0..items.len(), drop);
        assert_eq!(tree.check(), 0);
    }
}
