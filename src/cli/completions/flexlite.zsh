#compdef flexlite

autoload -U is-at-least

_flexlite() {
    typeset -A opt_args
    typeset -a _arguments_options
    local ret=1

    if is-at-least 5.2; then
        _arguments_options=(-s -S -C)
    else
        _arguments_options=(-s -C)
    fi

    local context curcontext="$curcontext" state line
    _arguments "${_arguments_options[@]}" : \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
'-V[Print version]' \
'--version[Print version]' \
":: :_flexlite_commands" \
"*::: :->flexlite" \
&& ret=0
    case $state in
    (flexlite)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:flexlite-command-$line[1]:"
        case $line[1] in
            (classify)
_arguments "${_arguments_options[@]}" : \
'-m+[An image classifier \[default\: a built-in one that knows six shapes\]]:FILE:_files' \
'--model=[An image classifier \[default\: a built-in one that knows six shapes\]]:FILE:_files' \
'-l+[A text file with one class name a line \[default\: the model'\''s own\]]:FILE:_files' \
'--labels=[A text file with one class name a line \[default\: the model'\''s own\]]:FILE:_files' \
'--top=[How many classes to show for each picture]:N:_default' \
'*--mean=[Subtracted from levels of 0 to 255\: one number, or R,G,B \[default\: the model'\''s own\]]:MEAN:_default' \
'*--std=[What levels are then divided by\: one number, or R,G,B \[default\: the model'\''s own\]]:STD:_default' \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--async[Wait for a device only when a result is needed]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
'*::images -- JPEG, PNG or BMP files \[default\: a built-in picture of a star\]:_files' \
&& ret=0
;;
(run)
_arguments "${_arguments_options[@]}" : \
'--signature=[Use this signature, not the main subgraph]:KEY:_default' \
'*--allow-dir=[Let the model read and write files under this folder \[default\: only paths that are inputs\]]:DIR:_files' \
'*-i+[A .npy file for each input, by name or in order; another shape resizes the input]:[NAME=]FILE:_files' \
'*--input=[A .npy file for each input, by name or in order; another shape resizes the input]:[NAME=]FILE:_files' \
'-o+[The folder for output_0.npy and so on, or for output_NAME.npy with --signature]:DIR:_files' \
'--output-dir=[The folder for output_0.npy and so on, or for output_NAME.npy with --signature]:DIR:_files' \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--timeout=[Fail if the whole command, loading included, takes longer than this]:SECONDS:_default' \
'--stream[Invoke once for each entry along the inputs'\'' first axis, keeping state in between]' \
'--async[Wait for a device only when a result is needed]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
':model -- The .tflite file:_files' \
&& ret=0
;;
(bench)
_arguments "${_arguments_options[@]}" : \
'--signature=[Use this signature, not the main subgraph]:KEY:_default' \
'*--allow-dir=[Let the model read and write files under this folder \[default\: only paths that are inputs\]]:DIR:_files' \
'*-i+[.npy files for inputs, by name or in order \[default\: noise, or zeros for indices\]]:[NAME=]FILE:_files' \
'*--input=[.npy files for inputs, by name or in order \[default\: noise, or zeros for indices\]]:[NAME=]FILE:_files' \
'--turns=[Cut the input files into this many sets\: a run then sets and invokes each in turn]:N:_default' \
'--runs=[Timed invokes \[default\: as many as take a second\]]:N:_default' \
'--warmup=[Invokes before the timed ones]:N:_default' \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--input_layer=[The inputs that the next three flags are about \[default\: the model'\''s, in order\]]:NAME,NAME:_default' \
'--input_layer_shape=[A shape for each of them, as in 1,224,224,3\:1,10]:SHAPE:SHAPE:_default' \
'--input_layer_value_range=[Bounds for an input'\''s noise, as in ids,0,999\:mask,1,1]:NAME,LOW,HIGH:_default' \
'--input_layer_value_files=[Files of raw bytes for inputs, as in image\:a.bin,mask\:b.bin]:NAME:FILE:_default' \
'--min_secs=[Keep timing for at least this long \[default\: 1, or 0 with --runs\]]:SECONDS:_default' \
'--max_secs=[Start no further invoke after warming up, or timing, for this long]:SECONDS:_default' \
'--warmup_min_secs=[Keep warming up for at least this long]:SECONDS:_default' \
'--run_delay=[Pause for this long between invokes]:SECONDS:_default' \
'--run_frequency=[Start this many invokes a second, in place of --run_delay]:RATE:_default' \
'(--compare)--trace=[Also write when each step ran, and what the devices did, as JSON for ui.perfetto.dev]:FILE:_files' \
'--report=[Also write the comparison as one page, with charts and the model'\''s graph]:FILE.html:_files' \
'--time-limit=[Give up on a configuration after this long]:SECONDS:_default' \
'--timeout=[Fail if the whole command, loading included, takes longer than this]:SECONDS:_default' \
'--profile[Also time each step, in as many further invokes]' \
'--async[Wait for a device only when a result is needed]' \
'(--profile)--compare[Time it on the plain CPU, through the Flex delegate, and on each device or on --device]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
':model -- The .tflite file:_files' \
&& ret=0
;;
(inspect)
_arguments "${_arguments_options[@]}" : \
'--target=[Also say what the model needs on this board, and whether it fits]:BOARD:(mps2-an386 mps2-an521 mps3-an547 nrf52840-dk pico2)' \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--async[Wait for a device only when a result is needed]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
':model -- The .tflite file:_files' \
&& ret=0
;;
(devices)
_arguments "${_arguments_options[@]}" : \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--async[Wait for a device only when a result is needed]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
&& ret=0
;;
(conform)
_arguments "${_arguments_options[@]}" : \
'--threads=[Threads for one invoke \[default\: one for each core\]]:N:_default' \
'--kernels=[The kernels to use \[default\: the fastest that the processor has\]]:NAME:(reference scalar portable avx2 avxvnni avx512vnni neon dotprod i8mm dsp helium)' \
'--device=[The device for Flex ops, by type or by name, as \`devices\` lists them]:NAME:_default' \
'*--plugins=[Load these TensorFlow device plugins\: a folder or one file \[default\: TF_PLUGGABLE_DEVICE_LIBRARY_PATH\]]:DIR:_files' \
'--placement=[What to do when an op'\''s input is on another device]:POLICY:(explicit warn silent silent-for-int32)' \
'--mirroring=[Which copies on a remote device are kept for their next use]:POLICY:(none all)' \
'--async[Wait for a device only when a result is needed]' \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
&& ret=0
;;
(ops)
_arguments "${_arguments_options[@]}" : \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
&& ret=0
;;
(completions)
_arguments "${_arguments_options[@]}" : \
'--json[Print the report as JSON]' \
'-h[Print help]' \
'--help[Print help]' \
':shell -- The shell:(bash fish zsh)' \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
":: :_flexlite__subcmd__help_commands" \
"*::: :->help" \
&& ret=0

    case $state in
    (help)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:flexlite-help-command-$line[1]:"
        case $line[1] in
            (classify)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(run)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(bench)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(inspect)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(devices)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(conform)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(ops)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(completions)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
        esac
    ;;
esac
;;
        esac
    ;;
esac
}

(( $+functions[_flexlite_commands] )) ||
_flexlite_commands() {
    local commands; commands=(
'classify:Name what is in pictures; with no arguments, run a built-in demo' \
'run:Run a model on .npy files, and write its outputs as .npy files' \
'bench:Time a model, or compare the CPU with the Flex delegate and each device' \
'inspect:Describe a model\: inputs, outputs, signatures, ops, memory and what goes to Flex' \
'devices:List the devices and kernel sets that this machine offers' \
'conform:Test a driver or plugin\: its memory, streams and ops, against the CPU' \
'ops:List the ops that flexlite runs' \
'completions:Print a script with which a shell completes this command'\''s flags' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'flexlite commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__bench_commands] )) ||
_flexlite__subcmd__bench_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite bench commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__classify_commands] )) ||
_flexlite__subcmd__classify_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite classify commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__completions_commands] )) ||
_flexlite__subcmd__completions_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite completions commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__conform_commands] )) ||
_flexlite__subcmd__conform_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite conform commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__devices_commands] )) ||
_flexlite__subcmd__devices_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite devices commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help_commands] )) ||
_flexlite__subcmd__help_commands() {
    local commands; commands=(
'classify:Name what is in pictures; with no arguments, run a built-in demo' \
'run:Run a model on .npy files, and write its outputs as .npy files' \
'bench:Time a model, or compare the CPU with the Flex delegate and each device' \
'inspect:Describe a model\: inputs, outputs, signatures, ops, memory and what goes to Flex' \
'devices:List the devices and kernel sets that this machine offers' \
'conform:Test a driver or plugin\: its memory, streams and ops, against the CPU' \
'ops:List the ops that flexlite runs' \
'completions:Print a script with which a shell completes this command'\''s flags' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'flexlite help commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__bench_commands] )) ||
_flexlite__subcmd__help__subcmd__bench_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help bench commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__classify_commands] )) ||
_flexlite__subcmd__help__subcmd__classify_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help classify commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__completions_commands] )) ||
_flexlite__subcmd__help__subcmd__completions_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help completions commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__conform_commands] )) ||
_flexlite__subcmd__help__subcmd__conform_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help conform commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__devices_commands] )) ||
_flexlite__subcmd__help__subcmd__devices_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help devices commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__help_commands] )) ||
_flexlite__subcmd__help__subcmd__help_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help help commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__inspect_commands] )) ||
_flexlite__subcmd__help__subcmd__inspect_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help inspect commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__ops_commands] )) ||
_flexlite__subcmd__help__subcmd__ops_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help ops commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__help__subcmd__run_commands] )) ||
_flexlite__subcmd__help__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite help run commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__inspect_commands] )) ||
_flexlite__subcmd__inspect_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite inspect commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__ops_commands] )) ||
_flexlite__subcmd__ops_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite ops commands' commands "$@"
}
(( $+functions[_flexlite__subcmd__run_commands] )) ||
_flexlite__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'flexlite run commands' commands "$@"
}

if [ "$funcstack[1]" = "_flexlite" ]; then
    _flexlite "$@"
else
    compdef _flexlite flexlite
fi
