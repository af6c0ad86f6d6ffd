#include "support/testing.h"
#include "tandem/nn/network.h"

namespace tandem {
namespace {

constexpr ImageShape digit{28, 28, 1};

constexpr std::string_view config =
    "% two stages\n"
    "L = 3;\nLC = 2;\nLF = 1;\n\n"
    "ht_input = 12;\nwd_input = [10];\nch_input = [3, 4, 5];\n"
    "wd_filter = [5,3];\nwd_pad_added = [2,0];\nstrides = [1,2];\nwd_subimage_pool = [2,1];\n"
    "full_neurons = [7];\n";

std::string replaced(std::string_view original, std::string_view from, std::string_view to) {
  std::string text(original);
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(Description, TextReadsBack) {
  const Network network("conv( 4, kernel=3x5, pad=same ) tanh avgpool(2x1) conv(2,stride=2) maxpool(3) dense(3)",
                        digit);
  EXPECT_EQ(network.layers()[3].get_if<ImageLayer>()->output, (ImageShape{2, 4, 2}));
  EXPECT_EQ(network.parameters().cols(), 4 * 16 + 2 * 37 + 3 * 17);
  EXPECT_EQ(to_string(Network(to_string(network), digit)), to_string(network));
}

TEST(Description, PresetsHaveTheirPublishedLayers) {
  EXPECT_EQ(Network("CNN_4layers", digit).parameters().cols(), 62026);
  EXPECT_EQ(Network("cnn_7layers(26)", digit).outputs(), 26);
  EXPECT_EQ(Network("CNN_7layers", digit).layers().size(), 6 + 3 + 1);
  EXPECT_EQ(Network("VGG11", {32, 32, 3}).parameters().cols(), 28'144'010);
}

TEST(Description, BadTextIsNamed) {
  const auto make = [](const char* text) { return [text] { Network(text, digit); }; };
  EXPECT_TRUE(throws<ShapeError>(make("VGG16"), "shrinks the images to nothing: layer 18, maxpool(2), gets 1 x 1"));
  EXPECT_TRUE(throws<ShapeError>(make("conv(1,kernel=29) dense(2)"), "shrinks the images to nothing"));
  EXPECT_TRUE(throws<OptionError>(make("dense(4) conv(2)"), "conv cannot follow a dense layer"));
  EXPECT_TRUE(throws<OptionError>(make("conv(2,size=3)"), "not 'size=3'"));
  EXPECT_TRUE(throws<OptionError>(make("conv(2,kernel=4,pad=same)"), "odd size"));
  EXPECT_TRUE(throws<OptionError>(make("conv(2,stride=0)"), "a stride must be a positive whole number"));
  EXPECT_TRUE(throws<OptionError>(make("maxpool(2)"), "needs a layer with weights"));
}

TEST(Description, AConfigReadsTheSameHoweverItIsTyped) {
  for (const std::string& text :
       {std::string(config), replaced(config, "\n", "\r\n"), replaced(config, "\n", "\r"), replaced(config, ";", ""),
        replaced(config, ",", " "), replaced(config, ";\n", "; % note\n \t"), replaced(config, ";\n", "; "),
        "\xef\xbb\xbfLC = 9; name = 'net';\n" + std::string(config)}) {
    const NetworkDescription network = parse_network_config(text);
    EXPECT_EQ(network.text,
              "conv(4,kernel=5,stride=1,pad=2) relu maxpool(2) conv(5,kernel=3,stride=2,pad=0) relu dense(7)");
    EXPECT_EQ(network.input, (ImageShape{12, 10, 3}));
  }
  EXPECT_EQ(parse_network_config("LC=0; LF=2; ht_input=2; wd_input=2; ch_input=1; strides=[]; full_neurons=[3 2]").text,
            "dense(3) relu dense(2)");
}

TEST(Description, ABadConfigLineIsNamed) {
  const auto with = [](const char* from, const char* to) {
    return [=] { parse_network_config(replaced(config, from, to), "net.config"); };
  };
  EXPECT_TRUE(throws<DataError>(with("LF = 1;", "system('ls')"), "net.config, line 4: expected 'name = value;'"));
  EXPECT_TRUE(throws<DataError>(with("[1,2]", "ones(1,2)"), "line 11: strides must hold whole numbers"));
  EXPECT_TRUE(throws<DataError>(with("[1,2]", "[1]"), "line 11: strides must have 2 entries, but has 1"));
  EXPECT_TRUE(throws<DataError>(with("L = 3", "L = 4"), "line 2: L must be LC + LF, which is 3"));
  EXPECT_TRUE(throws<DataError>(with("ht_input = 12;", ""), "does not give ht_input"));
  EXPECT_TRUE(throws<DataError>(with("= 12", "= 2"), "net.config: the network shrinks the images to nothing"));
}

TEST(NetworkWithParameters, SharesThemAndChecksTheirCount) {
  const Matrix parameters(1, 3, std::vector{2.0, 3.0, 1.0});
  const Network network = Network::with_parameters("dense(1)", {1, 1, 2}, parameters);
  parameters.set(0, 2, 5);
  EXPECT_EQ(network(Matrix(1, 2, std::vector{10.0, 100.0})).at(0, 0), 325);
  EXPECT_TRUE(throws<ShapeError>([&] { Network::with_parameters("dense(2)", {1, 1, 2}, parameters); }, "parameters"));
}

}  // namespace
}  // namespace tandem
