#!/usr/bin/env bash
# Trains `best` and `fast` as they are built in, on the CPU in about an hour. Run it again to go on after a stop.
set -euo pipefail
usage="usage: models/train.sh BSDS500_DATA VOC2007_JPEGIMAGES OUTPUT_FOLDER"
bsds=${1:?$usage} photos=${2:?$usage} out=${3:?$usage} recipes=$(dirname "$0")
mkdir -p "$out"

train=(--images "$bsds/images/train" --truth "$bsds/groundTruth/train")
val=(--images "$bsds/images/val" --truth "$bsds/groundTruth/val")

# stage RECIPE OPTION...
stage() {
    [[ -f $out/$1.safetensors ]] ||
        genseg train network --recipe "$recipes/$1.toml" --output "$out/$1.safetensors" "${@:2}"
}

# finish MODEL STAGE SEED_THRESHOLD trains the network on val too. The later stages learn from its outputs before
# that, of which a third are on images that it has not seen.
finish() {
    stage "$1-final" --from "$out/$2.safetensors" "${train[@]}" "${val[@]}"
    for split in train val; do
        genseg embed "$bsds/images/$split" --model "$out/$2.safetensors" --output "$out/$1/$split"
    done
    local fit=(--model "$out/$1-final.safetensors" --representations "$out/$1"/{train,val} "${train[@]}" "${val[@]}")
    genseg train merge-score "${fit[@]}"
    genseg train seed-merger "${fit[@]}" --settings "{\"middle_threshold\": $3}"
    echo "$1 is $out/$1-final.safetensors"
}

stage best "${train[@]}"
stage fast "${train[@]}"
stage fast-distil --from "$out/fast.safetensors" "${train[@]}" --photos "$photos" --teacher "$out/best.safetensors"
finish best best 0.57
finish fast fast-distil 0.57
