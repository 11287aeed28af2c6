#!/bin/sh
# Saves each job's payload in a folder. Run the worker with:
#
#     duetime exec --queue archive -- ./shell_worker.sh FOLDER
#
# The payload comes as JSON on standard input. Any exit status but 0 fails the job, with standard error as the cause.
set -eu

folder=${1:?Name the folder to save payloads in.}
file="$folder/$DUETIME_JOB_ID.json"

# A job can run twice, or be stopped halfway. Written like this, its file is there once and whole, or not at all.
cat > "$file.$DUETIME_ATTEMPT.part"
mv "$file.$DUETIME_ATTEMPT.part" "$file"
echo "Saved $file"
