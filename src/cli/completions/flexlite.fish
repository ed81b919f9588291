# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_flexlite_global_optspecs
    string join \n json h/help V/version
end

function __fish_flexlite_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_flexlite_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_flexlite_using_subcommand
    set -l cmd (__fish_flexlite_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c flexlite -n "__fish_flexlite_needs_command" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_needs_command" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_needs_command" -s V -l version -d 'Print version'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "classify" -d 'Name what is in pictures; with no arguments, run a built-in demo'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "run" -d 'Run a model on .npy files, and write its outputs as .npy files'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "bench" -d 'Time a model, or compare the CPU with the Flex delegate and each device'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "inspect" -d 'Describe a model: inputs, outputs, signatures, ops, memory and what goes to Flex'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "devices" -d 'List the devices and kernel sets that this machine offers'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "conform" -d 'Test a driver or plugin: its memory, streams and ops, against the CPU'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "ops" -d 'List the ops that flexlite runs'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "completions" -d 'Print a script with which a shell completes this command\'s flags'
complete -c flexlite -n "__fish_flexlite_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -s m -l model -d 'An image classifier [default: a built-in one that knows six shapes]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -s l -l labels -d 'A text file with one class name a line [default: the model\'s own]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l top -d 'How many classes to show for each picture' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l mean -d 'Subtracted from levels of 0 to 255: one number, or R,G,B [default: the model\'s own]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l std -d 'What levels are then divided by: one number, or R,G,B [default: the model\'s own]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand classify" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l signature -d 'Use this signature, not the main subgraph' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l allow-dir -d 'Let the model read and write files under this folder [default: only paths that are inputs]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -s i -l input -d 'A .npy file for each input, by name or in order; another shape resizes the input' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -s o -l output-dir -d 'The folder for output_0.npy and so on, or for output_NAME.npy with --signature' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l timeout -d 'Fail if the whole command, loading included, takes longer than this' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l stream -d 'Invoke once for each entry along the inputs\' first axis, keeping state in between'
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand run" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l signature -d 'Use this signature, not the main subgraph' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l allow-dir -d 'Let the model read and write files under this folder [default: only paths that are inputs]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -s i -l input -d '.npy files for inputs, by name or in order [default: noise, or zeros for indices]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l turns -d 'Cut the input files into this many sets: a run then sets and invokes each in turn' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l runs -d 'Timed invokes [default: as many as take a second]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l warmup -d 'Invokes before the timed ones' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l input_layer -d 'The inputs that the next three flags are about [default: the model\'s, in order]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l input_layer_shape -d 'A shape for each of them, as in 1,224,224,3:1,10' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l input_layer_value_range -d 'Bounds for an input\'s noise, as in ids,0,999:mask,1,1' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l input_layer_value_files -d 'Files of raw bytes for inputs, as in image:a.bin,mask:b.bin' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l min_secs -d 'Keep timing for at least this long [default: 1, or 0 with --runs]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l max_secs -d 'Start no further invoke after warming up, or timing, for this long' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l warmup_min_secs -d 'Keep warming up for at least this long' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l run_delay -d 'Pause for this long between invokes' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l run_frequency -d 'Start this many invokes a second, in place of --run_delay' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l trace -d 'Also write when each step ran, and what the devices did, as JSON for ui.perfetto.dev' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l report -d 'Also write the comparison as one page, with charts and the model\'s graph' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l time-limit -d 'Give up on a configuration after this long' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l timeout -d 'Fail if the whole command, loading included, takes longer than this' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l profile -d 'Also time each step, in as many further invokes'
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l compare -d 'Time it on the plain CPU, through the Flex delegate, and on each device or on --device'
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand bench" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l target -d 'Also say what the model needs on this board, and whether it fits' -r -f -a "mps2-an386\t''
mps2-an521\t''
mps3-an547\t''
nrf52840-dk\t''
pico2\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand inspect" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand devices" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l threads -d 'Threads for one invoke [default: one for each core]' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l kernels -d 'The kernels to use [default: the fastest that the processor has]' -r -f -a "reference\t''
scalar\t''
portable\t''
avx2\t''
avxvnni\t''
avx512vnni\t''
neon\t''
dotprod\t''
i8mm\t''
dsp\t''
helium\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l device -d 'The device for Flex ops, by type or by name, as `devices` lists them' -r
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l plugins -d 'Load these TensorFlow device plugins: a folder or one file [default: TF_PLUGGABLE_DEVICE_LIBRARY_PATH]' -r -F
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l placement -d 'What to do when an op\'s input is on another device' -r -f -a "explicit\t''
warn\t''
silent\t''
silent-for-int32\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l mirroring -d 'Which copies on a remote device are kept for their next use' -r -f -a "none\t''
all\t''"
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l async -d 'Wait for a device only when a result is needed'
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand conform" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand ops" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand ops" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand completions" -l json -d 'Print the report as JSON'
complete -c flexlite -n "__fish_flexlite_using_subcommand completions" -s h -l help -d 'Print help'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "classify" -d 'Name what is in pictures; with no arguments, run a built-in demo'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "run" -d 'Run a model on .npy files, and write its outputs as .npy files'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "bench" -d 'Time a model, or compare the CPU with the Flex delegate and each device'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "inspect" -d 'Describe a model: inputs, outputs, signatures, ops, memory and what goes to Flex'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "devices" -d 'List the devices and kernel sets that this machine offers'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "conform" -d 'Test a driver or plugin: its memory, streams and ops, against the CPU'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "ops" -d 'List the ops that flexlite runs'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "completions" -d 'Print a script with which a shell completes this command\'s flags'
complete -c flexlite -n "__fish_flexlite_using_subcommand help; and not __fish_seen_subcommand_from classify run bench inspect devices conform ops completions help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
