// Writes what each step of detection gives for a photograph, for tests/capi_agreement.rs to compare with Rust's.
//
//     object_results FOLDER PHOTO
#include "support.hpp"

using namespace genseg;

int main(int argc, char **argv) {
    CHECK(argc == 3);
    const Saver save{argv[1]};
    const auto save_objects = [&](const std::string &name, const Objects &objects) {
        std::vector<std::uint32_t> numbers;
        std::vector<float> scores;
        for (const Object &object : objects) {
            numbers.push_back(object.class_index);
            for (const std::uint32_t leaf : object.superpixels()) numbers.push_back(leaf);
            scores.push_back(object.score);
        }
        save(name, numbers);
        save(name + "-scores", scores);
    };
    const Picture photo(argv[2]);
    const Scene scene = SceneBuilder(RepresentationNet(Weights("best"))).build(photo.image(), Threads(2));
    const Objects proposals = Proposer().propose(scene, 50);
    save_objects("proposals", proposals);
    save("pixels", proposals[0].pixels());

    const Detector detector;
    const std::vector<GensegClass> classes = detector.classes();
    CHECK(classes.size() == 20 && classes[7].id == 8 && classes[7].name == std::string("cat"));
    save_objects("detections", detector.detect(scene));
    save("features", detector.features(scene, proposals));
    save("classes", detector.classify(scene, proposals));

    std::vector<Object> cats = {proposals[0], proposals[9]};
    CHECK(fails(GENSEG_ERROR_INVALID_ARGUMENT, "class", [&] { detector.refine(scene, cats); }));
    for (Object &object : cats) object.class_index = 7;
    DetectorParams params;
    params.refinement = GENSEG_REFINEMENT_TOP_DOWN;
    params.scoring = GENSEG_SCORING_SVM;
    const Detector papers({}, params);
    save_objects("refined", papers.refine(scene, cats));
    save("margins", papers.classify(scene, cats));
}
