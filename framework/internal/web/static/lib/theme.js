// Light or dark: the system's choice, until the user makes another.

const THEME = 'tfmesos.theme';
const system = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? '';
}

export function toggleTheme() {
  const next = (localStorage.getItem(THEME) ?? system()) === 'dark' ? 'light' : 'dark';
  if (next === system()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}
