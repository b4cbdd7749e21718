import type { Content } from '../../frame/html.js';
import type { PageRequest, View } from '../../frame/page.js';
import { tabs } from '../../frame/parts.js';

export const PROJECT_PATHS = {
  Jobs: '/project',
  Contracts: '/project/contracts',
  Archive: '/project/archive',
  Graph: '/project/graph',
} as const;

export function projectView({ link }: PageRequest, title: keyof typeof PROJECT_PATHS, body: Content): View {
  const all = Object.entries(PROJECT_PATHS).map(([label, path]) => ({
    label,
    href: link(path),
    isCurrent: label === title,
  }));
  return {
    title: 'Project',
    subtitle:
      'For the data team: when the data is read, how it is checked, where its copy is kept, and where it flows.',
    lead: tabs('Parts of the project', all),
    body,
  };
}
