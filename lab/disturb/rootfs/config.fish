# What `profile` is to the other shells.
set -g PS1 $FIRST_PS1

function fish_prompt
    printf %s $PS1
end

# fish draws a prompt many times, so the report is no part of it.
function report_prompt --on-event fish_prompt
    printf '\034%d\035' $status
end

# A line with a syntax error never comes here: it stays in the editor.
function log_line --on-event fish_preexec
    printf '%s\n' $argv >>$HISTFILE
    printf '\034start\035'
end

function code
    echo $argv[2]
    return $argv[1]
end

function lines
    set -l n 1
    while test "$n" -le "$argv[1]"
        echo "$argv[2] line $n"
        set n (math $n + 1)
    end
    return 0
end

function reboot
    printf '\034reboot\035'
    sleep 30
end

function crash
    printf '\034panic\035'
    sleep 30
end
