# Completion for fish. The program works out the candidates; its status asks for files or commands too.

function __paddock_candidates
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    $words[1] complete -- $words[2..] "$typed" 2>/dev/null
    switch $status
        case 10
            __fish_complete_path "$typed"
        case 11
            complete --do-complete "$typed"
    end
end

complete --command paddock --no-files --keep-order --arguments '(__paddock_candidates)'
