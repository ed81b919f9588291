// What every shader starts from.

@group(0) @binding(0) var<uniform> p: Params;

const LANES = vec4(0u, 1u, 2u, 3u);

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) member: u32,
) {
    run((group.y * groups.x + group.x) * WORKGROUP + member);
}

// Where a position lies along the first `rank` of four axes, which are innermost first.
fn place(position: u32, sizes: vec4u, strides: vec4u, rank: u32) -> u32 {
    var rest = position;
    var at = 0u;
    if rank > #u { at += rest % sizes[#] * strides[#]; rest /= sizes[#]; }
    return at;
}
