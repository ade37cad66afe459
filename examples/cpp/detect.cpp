// Lists the objects in a photograph. The first run downloads the trunk of the model "best", about 90 MB.
//
//     ./detect photo.jpg
#include <iostream>

#include <genseg.hpp>

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: " << argv[0] << " PHOTO\n";
        return 2;
    }
    const genseg::Picture photo(argv[1]);
    const genseg::Threads threads;
    const genseg::RepresentationNet net(genseg::Weights("best"));
    const genseg::Scene scene = genseg::SceneBuilder(net).build(photo.image(), threads);
    std::cout << genseg::Proposer().propose(scene, 100, threads).size() << " regions may be objects\n";

    genseg::DetectorParams params;
    params.min_score = 0.4f;
    const genseg::Detector detector({}, params);
    const std::vector<GensegClass> classes = detector.classes();
    for (const genseg::Object &object : detector.detect(scene, threads)) {
        const GensegBounds box = object.info().bounds; // object.pixels() gives the mask.
        std::cout << classes[object.class_index].name << ' ' << object.score << ": " << box.width << 'x' << box.height
                  << " at " << box.x << ", " << box.y << '\n';
    }
} catch (const genseg::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
