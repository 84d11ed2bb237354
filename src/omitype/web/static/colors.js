// Colors are packed as 0xAABBGGRR, the layout of ImageData.

export const MISSING_COLOR = 0xffc4beb8;
export const DIMMED_COLOR = 0xffece9e6;
export const VIRIDIS_STOPS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];

export const packColor = (hex) => (0xff000000 | parseInt(hex.slice(1).match(/../g).reverse().join(""), 16)) >>> 0;
export const formatColor = (color) => `rgb(${color & 255} ${(color >> 8) & 255} ${(color >> 16) & 255})`;

function interpolateViridis(fraction) {
  const position = fraction * (VIRIDIS_STOPS.length - 1);
  const [lower, upper] = [Math.floor(position), Math.ceil(position)].map((index) => packColor(VIRIDIS_STOPS[index]));
  const weight = position % 1;
  const mixChannel = (shift) => (((lower >> shift) & 255) * (1 - weight) + ((upper >> shift) & 255) * weight) << shift;
  return (0xff000000 | mixChannel(0) | mixChannel(8) | mixChannel(16)) >>> 0;
}

export const VIRIDIS = Array.from({ length: 256 }, (_, index) => interpolateViridis(index / 255));
