// Each thread finds the sources of one group of results: together if they lie so, or one by one.
fn run(group: u32) {
    if group >= p.threads {
        return;
    }
    if IS_ALIGNED {
        store(group, value_at(group * 4u));
    } else {
        let lane# = value_at(group * 4u + #u).x;
        store(group, vec4(lane0, lane1, lane2, lane3));
    }
}

fn fetch(at: u32) -> Input {
    if IS_ALIGNED {
        return input_4(at / 4u);
    }
    return vec4(input_1(at));
}
